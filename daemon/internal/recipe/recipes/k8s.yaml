# The volume and the Job of one lease. A name in braces becomes a quoted value, and a line whose value is empty is left out.
# A template of your own must keep the names, the labels, the deadline, the container's name and command, and AWCP_HOME on the volume.
apiVersion: v1 # with {volume}
kind: PersistentVolumeClaim # with {volume}
metadata: {name: {job}, labels: {awcp-mount/job: {job}}} # with {volume}
spec: # with {volume}
  accessModes: [ReadWriteOnce] # with {volume}
  resources: {requests: {storage: {volume}}}
  storageClassName: {storage-class} # with {volume}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {job}
  labels:
    awcp-mount/job: {job}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {deadline}
  ttlSecondsAfterFinished: 3600
  # With this rule, the Job still tells of an eviction when its pod has gone.
  podFailurePolicy:
    rules:
      - action: FailJob
        onPodConditions:
          - type: DisruptionTarget
  template:
    metadata:
      labels:
        awcp-mount/job: {job}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: {priority}
      runtimeClassName: {runtime}
      nodeSelector:
        kubernetes.io/os: linux
      imagePullSecrets:
        - name: {pull-secret}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65534 # with {volume}
        fsGroupChangePolicy: OnRootMismatch # or a second pod would change the modes of the task's files
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: task
          image: {image}
          command: [{program}, job, {job}]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            limits:
              cpu: {cpu}
              memory: {memory}
              ephemeral-storage: {disk}
              {gpu-resource}: {gpu}
          env:
            - {name: AWCP_HOME, value: /mnt/awcp/home}
            - {name: FUSERMOUNT3PROXY_FDPASSING_SOCKPATH, value: /mnt/fuse/socket} # with {csi}
          volumeMounts:
            - {name: work, mountPath: /mnt/awcp}
            - {name: fuse, mountPath: /mnt/fuse} # with {csi}
            - {name: lease, mountPath: /mnt/lease, mountPropagation: HostToContainer} # with {csi}
      volumes:
        - name: work # an emptyDir, if it has no claim
          persistentVolumeClaim: {claimName: {job}} # with {volume}
        - {name: fuse, emptyDir: {}} # with {csi}
        - {name: lease, csi: {driver: {csi}, volumeAttributes: {fdPassingEmptyDirName: fuse, fdPassingSocketName: socket}}}
