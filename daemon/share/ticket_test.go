package share

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// FuzzParse holds that damage is never taken for another ticket.
func FuzzParse(f *testing.F) {
	original := Ticket{PrivateKey: "key", Share: protocol.Share{DelegationID: "dlg_1", Address: "localhost:22"}}
	path := filepath.Join(f.TempDir(), "ticket")
	if err := original.write(path); err != nil {
		f.Fatal(err)
	}
	text, _ := os.ReadFile(path)
	f.Add(strings.Join(strings.Fields(string(text)), ""))
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parse(text); err == nil && (got.PrivateKey != original.PrivateKey || got.Address != original.Address) {
			t.Fatalf("%q gives %+v", text, got)
		}
	})
}
