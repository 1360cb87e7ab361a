package export_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Until its last descriptor is closed, a removed file takes up room.
func TestAReleasedFileIsClosedAlthoughItWasJustRead(t *testing.T) {
	r := newSource(t)
	check(os.WriteFile(r.path("lent/large"), []byte("content"), 0o644))
	r.lend(protocol.Grants{})
	m := r.rawMount("rw")
	file := must(m.list(wire.RootID))["large"]
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) { // the first call only begins to open it
		if _, err := m.Stream(wire.Range{File: file.ID, Size: 1}, 0); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	check(m.apply(wire.Op{Kind: wire.OpUnlink, Dir: wire.Ref{ID: wire.RootID}, Name: "large", File: file}))
	check(m.apply(wire.Op{Kind: wire.OpRelease, File: wire.Ref{ID: file.ID}}))
	for _, descriptor := range must(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, r.path("lent/large")) {
			t.Errorf("%s is still open", target)
		}
	}
}
