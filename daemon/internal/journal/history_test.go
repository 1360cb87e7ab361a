package journal

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestPassingFilesAreForgotten(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := Root{Resource: "w"}
	j, err := Open(Config{Dir: filepath.Join(t.TempDir(), "journal"), Limit: -1})
	must(err)
	opened, err := export.Open(export.Config{StateDir: t.TempDir(), AsOwner: true, Resources: []export.Resource{
		{Name: "w", Dir: t.TempDir(), Journal: j.Witnesses(protocol.ActorTask)(root)},
	}})
	must(err)
	defer func() { must(errors.Join(opened.Close(), j.Close())) }()
	for i := range 100 {
		must(opened.Dir("w").Create(strconv.Itoa(i), strings.NewReader("draft")))
		must(opened.Dir("w").Remove(strconv.Itoa(i)))
	}
	if top := j.Lookup(root, ".").Holder(); len(j.history.nodes) > 1 || len(j.history.keys) > 1 || len(top.slots) > 0 {
		t.Errorf("it remembers %d files and %d names", len(j.history.nodes), len(top.slots))
	}
}
