//go:build linux

package kube

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// Class is the cluster's default storage class. Its volumes are folders of this machine.
const Class = "standard"

type claim struct {
	Metadata struct {
		Name, Namespace, UID string
		Annotations          map[string]string
	}
	Spec struct {
		StorageClassName, VolumeName string
		Resources                    struct{ Requests struct{ Storage string } }
	}
}

// startProvisioner stands in for a storage driver. As most do, it waits until a claim's pod has a node.
func (c *Cluster) startProvisioner() {
	harness.Must(c.t, c.Call(http.MethodPost, "/apis/storage.k8s.io/v1/storageclasses", `{provisioner: example.com/folders, volumeBindingMode: WaitForFirstConsumer,
		metadata: {name: `+Class+`, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`, nil))
	events, err := c.open(c.t.Context(), http.MethodGet, "/api/v1/persistentvolumeclaims?watch=true", "")
	harness.Must(c.t, err)
	var worker sync.WaitGroup
	worker.Go(func() {
		defer events.Close()
		for decoder := json.NewDecoder(events); ; {
			var event struct{ Object claim }
			if decoder.Decode(&event) != nil {
				return
			}
			about, spec := event.Object.Metadata, event.Object.Spec
			if spec.StorageClassName != Class || about.Annotations["volume.kubernetes.io/selected-node"] == "" || os.Mkdir(c.path(about.UID), 0o755) != nil {
				continue
			}
			err := c.Call(http.MethodPost, "/api/v1/persistentvolumes", fmt.Sprintf(`{metadata: {name: %q}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce],
				capacity: {storage: %s}, hostPath: {path: %q}, claimRef: {namespace: %q, name: %q, uid: %[1]q}}}`,
				about.UID, Class, spec.Resources.Requests.Storage, c.path(about.UID), about.Namespace, about.Name), nil)
			if err != nil {
				c.t.Error(err)
			}
		}
	})
	c.t.Cleanup(worker.Wait)
}

// attach returns the commands that show a claim's volume to a container. It is root's, unless the pod asks for a group.
func (c *Cluster) attach(p pod, name, at string) (string, error) {
	var bound claim
	if err := c.Call(http.MethodGet, "/api/v1/namespaces/"+p.Metadata.Namespace+"/persistentvolumeclaims/"+name, "", &bound); err != nil {
		return "", err
	}
	script, asked := fmt.Sprintf("mount --bind %s %s\n", c.path(bound.Spec.VolumeName), at), p.Spec.SecurityContext
	if asked.FSGroup == 0 {
		return script, nil
	}
	if asked.FSGroupChangePolicy == "OnRootMismatch" {
		script += "test -g " + at + " || "
	}
	return script + fmt.Sprintf("{ chgrp -hR %d %s; chmod -R ug+rwX %[2]s; find %[2]s -type d -exec chmod g+s {} +; }\n", asked.FSGroup, at), nil
}
