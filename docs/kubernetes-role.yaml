# All that a peer k8s://CONTEXT/NAMESPACE needs. Apply it to that namespace, for a group or a user of your own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: awcp-mount
rules:
  # kubectl gets a Job or a claim before it creates one, and a Job before it patches the time limit.
  - {apiGroups: [batch], resources: [jobs], verbs: [create, list, get, patch, delete]}
  # For a second Job it patches a claim whose size the cluster has spelt otherwise, as 1536Mi for 1.5Gi.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, list, get, patch, delete]}
  # Finding neither, it asks whether this one namespace exists.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # kubectl gets a pod before it opens a stream to it.
  - {apiGroups: [""], resources: [pods], verbs: [list, get]}
  # A stream is a get over WebSockets, and a create over SPDY.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  # Only an event tells that a quota or a volume holds a Job back.
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: awcp-mount
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: awcp-mount}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: awcp-mount}
