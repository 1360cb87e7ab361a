//go:build linux

package journal

import (
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// copySource returns a copy of the source as it is now.
func copySource(w *harness.World, name string) string {
	w.T.Helper()
	w.Sh(w.Dir, "cp -a src "+name)
	return w.Path(name)
}

// exportBundle exports the last lease.
func exportBundle(w *harness.World) string {
	w.T.Helper()
	path := w.Path(w.Status("last").ID + ".awcp")
	w.Start("export", "last", "--output", path).Succeeds()
	return path
}

// chainFile returns the file of the last lease's journal.
func chainFile(w *harness.World) string {
	w.T.Helper()
	return filepath.Join(w.Home, "leases", w.Status("last").ID, "journal", "chain")
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// variedTree makes one of each thing that is easily restored wrongly.
const variedTree = `mkdir -p empty deep/er sticky; echo a > tool; echo b > deep/er/file; : > nothing; seq 60000 > large; seq 9 > text
	echo h > one; ln one deep/two; ln -s tool link; ln -s /nowhere dangling; echo d > "$(printf 'odd\377 \n"x')"; echo e > ./-rf
	chmod 751 tool; chmod 444 deep/er/file; chmod 710 deep; chmod 1777 sticky
	n=100000000; for f in ./* deep/* deep/er/* .; do n=$((n+1)); touch -hd @1$n.$n "$f"; done`

// variedTask changes a variedTree in each way.
const variedTask = `rm large; echo more >> text; chmod 600 tool; mv deep moved; rmdir empty; mkdir -m 750 new; printf 'x\0y' > new/binary
	ln -sfn text link; echo saved > .tmp; mv .tmp nothing; rm odd*`
