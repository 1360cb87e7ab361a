//go:build linux

package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// A pod has the fields that the node heeds.
type pod struct {
	Metadata struct{ Name, Namespace, DeletionTimestamp string }
	Spec     struct {
		SecurityContext struct {
			SeccompProfile      struct{ Type string }
			FSGroup             int
			FSGroupChangePolicy string
		}
		Containers []struct {
			Name, Image     string
			Command         []string
			Env             []struct{ Name, Value string }
			VolumeMounts    []struct{ Name, MountPath, MountPropagation string }
			Resources       struct{ Limits map[string]string }
			SecurityContext struct {
				AllowPrivilegeEscalation bool
				Capabilities             struct{ Add []string }
			}
		}
		Volumes []struct {
			Name                  string
			CSI                   struct{ VolumeAttributes map[string]string }
			PersistentVolumeClaim struct{ ClaimName string }
		}
	}
}

// A node stands in for a kubelet and a container engine. An image is a folder of programs, and cannot be pulled while there is none.
type node struct{ *Cluster }

func (c *Cluster) startNode(identity *tls.Config) {
	n := &node{Cluster: c}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /exec/{namespace}/{pod}/task", n.exec)
	server := httptest.NewUnstartedServer(routes)
	server.TLS = identity
	server.StartTLS()
	harness.Must(c.t, c.Call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{metadata: {name: node, labels: {kubernetes.io/os: linux}}, status: {
		capacity: {pods: 100, cpu: 64, memory: 64Gi, ephemeral-storage: 64Gi, nvidia.com/gpu: 1, example.com/seat: 1, example.com/fuse: 100},
		addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}}}`, server.Listener.Addr().(*net.TCPAddr).Port), nil))
	events, err := c.open(c.t.Context(), http.MethodGet, "/api/v1/pods?watch=true&fieldSelector=spec.nodeName=node", "")
	harness.Must(c.t, err)
	var workers sync.WaitGroup
	workers.Go(func() {
		defer events.Close()
		stops := map[string]context.CancelFunc{}
		for decoder := json.NewDecoder(events); ; {
			var event struct{ Object pod }
			if decoder.Decode(&event) != nil {
				return
			}
			p := event.Object
			if stops[p.Metadata.Name] == nil {
				var ctx context.Context
				ctx, stops[p.Metadata.Name] = context.WithCancel(c.t.Context())
				workers.Go(func() { n.keep(ctx, p) })
			}
			if p.Metadata.DeletionTimestamp != "" {
				stops[p.Metadata.Name]()
			}
		}
	})
	c.t.Cleanup(func() {
		workers.Wait()
		server.Close()
	})
}

// keep runs a pod, and removes it once ctx has ended.
func (n *node) keep(ctx context.Context, p pod) {
	path := "/api/v1/namespaces/" + p.Metadata.Namespace + "/pods/" + p.Metadata.Name
	report := func(phase, state string) {
		status := fmt.Sprintf(`{"status": {"phase": %q, "containerStatuses": [{"name": "task", "state": %s}]}}`, phase, state)
		if err := n.Call(http.MethodPatch, path+"/status", status, nil); err != nil {
			n.t.Error(err)
		}
	}
	for image := p.Spec.Containers[0].Image; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if _, err := os.Stat(image); err == nil {
			break
		}
		report("Pending", fmt.Sprintf(`{"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image %s"}}`, image))
	}
	phase, status, said := "Failed", 137, ""
	if ctx.Err() == nil {
		c, err := n.startContainer(p)
		if err != nil {
			n.t.Error(err)
			return
		}
		n.containers.Store(p.Metadata.Name, c)
		report("Running", `{"running": {}}`)
		context.AfterFunc(ctx, func() { _ = c.first.Process.Signal(syscall.SIGTERM) })
		context.AfterFunc(n.t.Context(), func() { _ = c.first.Process.Kill() })
		if status, said = c.wait(); harness.Trouble.MatchString(said) {
			n.t.Errorf("trouble in the pod %s: %s", path, said)
		} else if status == 0 {
			phase = "Succeeded"
		}
	}
	message, _ := json.Marshal(said)
	report(phase, fmt.Sprintf(`{"terminated": {"exitCode": %d, "message": %s}}`, status, message))
	<-ctx.Done()
	_ = n.Call(http.MethodDelete, path+"?gracePeriodSeconds=0", "", nil) // one that has ended may be gone already
}
