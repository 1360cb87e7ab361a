package gitremote

import "io/fs"

// Git's modes.
const (
	plainMode      = "100644"
	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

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

// withExecutable makes the one change to a lent file's mode that a commit can say.
func withExecutable(lent fs.FileMode, mode string) fs.FileMode {
	switch mode {
	case modeOf(lent):
		return lent
	case executableMode:
		return lent | 0o100 | lent&0o044>>2
	}
	return lent &^ 0o111
}
