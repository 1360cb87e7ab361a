package display

import (
	"fmt"
	"strings"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// notices returns a sentence for each kind of notice that a lease has, with up to shown paths in each.
func notices(l protocol.Delegation, shown int) []string {
	var sentences []string
	for _, kind := range []struct {
		protocol.NoticeKind
		format string
	}{
		{protocol.NoticeHidden, "hidden from the task as secrets: %s (--allow lends one)"},
		{protocol.NoticeCreated, "the task made files that can run code or hold secrets; look before you use them: %s"},
		{protocol.NoticeRefused, "left out of the result, as hidden or protected: %s"},
		{protocol.NoticeMaxWrite, "the task reached --max-write, at %s"},
		{protocol.NoticeMaxDeletes, "the task reached --max-deletes, at %s"},
	} {
		var paths []string
		for _, notice := range l.Notices {
			if notice.Kind != kind.NoticeKind || notice.Path == "" {
				continue
			}
			if len(l.Environment.Resources) > 1 {
				notice.Path = notice.Resource + "/" + notice.Path
			}
			paths = append(paths, fmt.Sprintf("%q", notice.Path))
		}
		if len(paths) > shown {
			paths = append(paths[:shown], "and more")
		}
		if len(paths) > 0 {
			sentences = append(sentences, fmt.Sprintf(kind.format, strings.Join(paths, ", ")))
		}
	}
	return sentences
}

// Notices tells the owner what the grants did in a lease.
func Notices(l protocol.Delegation) {
	for _, sentence := range notices(l, 10) {
		Notice("awcp-mount: %s", sentence)
	}
}
