package bridge

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestSalvageTakesAllThatAnArchiveCanHold(t *testing.T) {
	there, saved := Local{Home: t.TempDir()}, filepath.Join(t.TempDir(), "saved.tar.gz")
	near, far := net.Pipe()
	go there.Serve(far, far)
	if _, err := near.Read(make([]byte, 4096)); err != nil { // the line that says that it is ready
		t.Fatal(err)
	}
	session, asked := NewSession(Stream{ReadWriteCloser: near}), Salvage{Job: "job", Lease: "dlg_1", Packed: true}
	defer session.Close()
	if err := session.Salvage(t.Context(), asked, saved); protocol.CodeOf(err) != protocol.NotFound {
		t.Fatalf("a job that has left nothing gives %v", err)
	}

	dir := filepath.Join(there.Home, "work", "jobs", "job", "dlg_1")
	err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/closed", []byte("work"), 0), syscall.Mkfifo(dir+"/pipe", 0o600), os.Symlink("/", dir+"/link"))
	if err := errors.Join(err, session.Salvage(t.Context(), asked, saved)); err != nil {
		t.Fatal(err)
	}
	if shown, err := exec.Command("sh", "-ec", `tar tzf "$0"; tar xzOf "$0" closed`, saved).CombinedOutput(); string(shown) != "closed\nlink\nwork" {
		t.Fatalf("the archive has %q (%v)", shown, err)
	}
}
