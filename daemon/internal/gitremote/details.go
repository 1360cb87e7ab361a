package gitremote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
)

// detailsName is the file of a commit that has the permissions and times which git drops. Without them, a private file
// that a task renames or copies would come back readable by all. No resource can have this name.
const detailsName = ".awcp"

// detailsLine has the permissions, the mtime in nanoseconds, and the name. That of a folder ends with a slash.
const detailsLine = "%o %d %q\n"

func detailsOf(members []archive.Member) archive.Member {
	var text []byte
	for _, m := range members {
		if m.Mode.IsDir() {
			m.Name += "/"
		}
		text = fmt.Appendf(text, detailsLine, m.Mode.Perm(), m.Mtime, m.Name)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }
	return archive.Member{Name: detailsName, Size: int64(len(text)), Open: open}
}

// applyDetails takes that file out of a commit's members, if it is there, and gives the others what it says.
// It adds the folders that have no file.
func applyDetails(members map[string]archive.Member) error {
	details, present := members[detailsName]
	if !present || !details.Mode.IsRegular() {
		return nil
	}
	delete(members, detailsName)
	content, err := details.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	for lines := bufio.NewReader(content); ; {
		if _, err := lines.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		var said archive.Member
		if _, err := fmt.Fscanf(lines, detailsLine, &said.Mode, &said.Mtime, &said.Name); err != nil {
			return fmt.Errorf("the commit is refused: its file %s cannot be read: %w", detailsName, err)
		}
		name, isFolder := strings.CutSuffix(said.Name, "/")
		m, known := members[name]
		if !known && isFolder {
			m, known = folder(name), true
		}
		if known {
			m.Mode, m.Mtime = m.Mode.Type()|said.Mode&fs.ModePerm, said.Mtime
			members[name] = m
		}
	}
}
