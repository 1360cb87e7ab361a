package gitremote

import "io/fs"

// Git's modes.
const (
	plainMode      = "100644"
	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

// folderMode is that of every folder that comes out of a commit.
const folderMode = fs.ModeDir | 0o755

func modeOf(mode fs.FileMode) string {
	switch {
	case mode.Type() == fs.ModeSymlink:
		return linkMode
	case mode&0o100 != 0:
		return executableMode
	}
	return plainMode
}

func checkedOut(mode string) fs.FileMode {
	switch mode {
	case linkMode:
		return fs.ModeSymlink | 0o777
	case executableMode:
		return 0o755
	}
	return 0o644
}

// restored makes the task's change of a mode to the one that was lent, of which its copy had only git's version.
// Whoever could not read the file gains nothing, since the task never saw that it was private.
func restored(lent, now fs.FileMode) fs.FileMode {
	given := checkedOut(modeOf(lent))
	if lent.IsDir() {
		given = folderMode
	}
	readers := lent&0o044 | 0o400
	return lent&^(given&^now) | now&^given&(readers|readers>>1|readers>>2)
}
