//go:build linux

package kube

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// setUp lets go of other tests' mounts, and hides /dev/fuse. Volumes are folders in its own /mnt.
const setUp = `umount -a -c -l -t fuse.awcp || true
mount -t proc proc /proc
mount -t tmpfs none /mnt
mount -t tmpfs -o mode=755 none /dev
mknod -m 666 /dev/null c 1 3; mknod -m 666 /dev/zero c 1 5; mknod -m 666 /dev/urandom c 1 9
mkdir -m 777 /mnt/home
`

// A container is a pod's command, as the first process of its own PID and mount namespaces.
type container struct {
	first *exec.Cmd
	log   harness.Transcript
	// confinement is a command that takes on the container's user, privileges and environment.
	confinement []string
	driver      io.Closer
}

func (n *node) startContainer(p pod) (*container, error) {
	spec, script := p.Spec.Containers[0], setUp
	c := &container{confinement: []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}}
	if !spec.SecurityContext.AllowPrivilegeEscalation {
		c.confinement = append(c.confinement, "--no-new-privs")
	}
	if !slices.Contains(spec.SecurityContext.Capabilities.Add, "SYS_ADMIN") {
		c.confinement = append(c.confinement, "--bounding-set=-all")
	}
	c.confinement = append(c.confinement, "env", "-i", "HOME=/mnt/home", "GORACE=atexit_sleep_ms=0", "PATH="+spec.Image+":/usr/bin:/bin")
	for _, variable := range spec.Env {
		c.confinement = append(c.confinement, variable.Name+"="+variable.Value)
	}
	c.confinement = slices.Clip(c.confinement)
	volumes := map[string]string{}
	for _, mount := range spec.VolumeMounts {
		script, volumes[mount.Name] = script+"mkdir -m 777 "+mount.MountPath+"\n", mount.MountPath
	}
	for _, volume := range p.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim.ClaimName; claim != "" {
			attach, err := n.attach(p, claim, volumes[volume.Name])
			if err != nil {
				return nil, err
			}
			script += attach
		}
	}
	if spec.Resources.Limits["example.com/fuse"] != "" {
		script += "mknod -m 666 /dev/fuse c 10 229\n"
	}
	if p.Spec.SecurityContext.SeccompProfile.Type == "RuntimeDefault" {
		script += "mount --bind / /\n" // the kernel refuses user namespaces under a covered root, as that profile does
	}
	c.first = exec.Command("sh", slices.Concat([]string{"-ec", script + `exec "$@" >&2`, "sh"}, c.confinement, spec.Command)...)
	c.first.Dir, c.first.Stderr = "/", &c.log
	c.first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	settingUp, _ := c.first.StdoutPipe()
	if err := c.first.Start(); err != nil {
		return nil, err
	}
	_, err := io.Copy(io.Discard, settingUp)
	for _, volume := range p.Spec.Volumes {
		if asked := volume.CSI.VolumeAttributes; asked != nil && err == nil {
			socket := filepath.Join(volumes[asked["fdPassingEmptyDirName"]], asked["fdPassingSocketName"])
			c.driver, err = c.offerMount(fmt.Sprintf("/proc/%d/root%s", c.first.Process.Pid, socket), volumes[volume.Name])
		}
	}
	return c, err
}

// Kill ends a pod's processes without warning, as the kernel does when they use too much memory.
func (c *Cluster) Kill(pod string) error {
	found, runs := c.containers.Load(pod)
	if !runs {
		return fmt.Errorf("the pod %s does not run", pod)
	}
	return found.(*container).first.Process.Kill()
}

// enter prepares a command of root's in the container.
func (c *container) enter(argv ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--target", strconv.Itoa(c.first.Process.Pid), "--mount", "--pid", "--root", "--wd"}, argv...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// wait returns the exit status and the log.
func (c *container) wait() (int, string) {
	if _ = c.first.Wait(); c.driver != nil {
		_ = c.driver.Close()
	}
	return c.first.ProcessState.ExitCode(), c.log.String()
}
