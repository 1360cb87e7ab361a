package daemon

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bridge"
	"github.com/awcp-mount/awcp-mount/daemon/internal/socket"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// workDir is on any volume, however slow that is, since nothing else outlasts a job that is killed.
func (j *job) workDir() string {
	if j.onVolume.Load() {
		return bridge.JobDirInHome(j.Home, j.Name)
	}
	return j.dir
}

// checkVolume refuses a filesystem that makes up its files' modes, as SMB does, since those would come back as the task's
// changes. It also refuses one that cannot hold the socket for the task's reports.
func checkVolume(dir string) error {
	const mode fs.FileMode = 0o640
	probe := filepath.Join(dir, ".probe")
	defer os.Remove(probe)
	err := cmp.Or(os.MkdirAll(dir, 0o700), os.WriteFile(probe, nil, 0o600), os.Chmod(probe, mode))
	if info, _ := os.Stat(probe); err == nil && (info == nil || info.Mode() != mode) {
		err = errors.New("it does not keep a file's mode")
	}
	if err == nil {
		err = trySocket(probe + "s")
	}
	if err != nil {
		return protocol.Errorf(protocol.SetupFailed, "the task cannot work on the job's volume: %v", err).
			WithHint("name a class of block storage in the peer's URL")
	}
	return nil
}

func trySocket(dir string) error {
	defer os.RemoveAll(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	listener, err := socket.Listen(dir)
	if err != nil {
		return err
	}
	return listener.Close()
}
