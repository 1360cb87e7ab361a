package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// notices returns a sentence for each kind of notice that a lease has, with up to shown paths in each.
func notices(l protocol.Delegation, shown int) []string {
	var sentences []string
	if l.ReviewReason != "" {
		sentences = append(sentences, "this lease is a review, since "+l.ReviewReason)
	}
	for _, kind := range []struct {
		protocol.NoticeKind
		format string
	}{
		{protocol.NoticeHidden, "hidden from the task as secrets: %s (--allow lends one)"},
		{protocol.NoticeLinked, "hidden from the task as hard links to hidden files: %s"},
		{protocol.NoticeFaultyRules, "all in a folder is hidden from the task, since its rules are faulty: %s"},
		{protocol.NoticeCreated, "the task made files that may hold secrets; look before you use them: %s"},
		{protocol.NoticeCommitted, "your repository has gained files that your tools could run or obey, and a checkout, stash or reset writes them unasked; read them first: %s"},
		{protocol.NoticeRefused, "left out of the result, as hidden or protected: %s"},
		{protocol.NoticeHeld, "the result waits for you, since it changes what --ask names: %s"},
		{protocol.NoticeNoAttributes, "applied without the task's extended attributes, which your filesystem may not support: %s"},
		{protocol.NoticeSetAside, "where the task made a repository or an ignored file that you have too, yours stays; its own are in one archive, beginning with %s"},
		{protocol.NoticeMaxWrite, "the task reached --max-write, at %s"},
		{protocol.NoticeMaxDeletes, "the task reached --max-deletes, at %s"},
		{protocol.NoticeMaxJournal, "the journal was full, so changes were refused from %s on (--max-journal gives it more room)"},
		{protocol.NoticeOverwritten, "collision: the task overwrote what you had just changed, and an undo of the path brings yours back: %s"},
		{protocol.NoticeOvertaken, "collision: you overwrote what the task had just changed: %s"},
		{protocol.NoticeBothChanged, "you and the task both edited these files, so check that both edits are there: %s"},
	} {
		var paths []string
		for _, notice := range l.Notices {
			if notice.Kind != kind.NoticeKind || notice.Path == "" || notice.Lease != "" {
				continue
			}
			// What is committed is in no git directory, and has its path from the top of the repository.
			if inGit := notice.Resource == protocol.GitResource; (len(l.Environment.Resources) > 1 || inGit) && (!inGit || notice.Kind != protocol.NoticeCommitted) {
				notice.Path = notice.Resource + "/" + notice.Path
			}
			paths = append(paths, fmt.Sprintf("%q", notice.Path))
			if notice.Reason != "" {
				paths[len(paths)-1] += " (" + notice.Reason + ")"
			}
			if notice.SavedAs != "" {
				paths[len(paths)-1] += fmt.Sprintf(" (kept as %q)", notice.SavedAs)
			}
		}
		if len(paths) > shown {
			paths = append(paths[:shown], "and more")
		}
		if len(paths) > 0 {
			sentences = append(sentences, fmt.Sprintf(kind.format, strings.Join(paths, ", ")))
		}
	}
	return slices.Concat(sentences, otherLeases(l, shown), refusedHosts(l, shown))
}

// otherLeases returns a sentence for each collision with another lease.
func otherLeases(l protocol.Delegation, shown int) (sentences []string) {
	formats := map[protocol.NoticeKind]string{
		protocol.NoticeOverwritten: "collision: the task overwrote what the lease %s had just changed: %q",
		protocol.NoticeOvertaken:   "collision: the lease %s overwrote what the task had just changed: %q",
		protocol.NoticeBothChanged: "the lease %s and the task both edited %q, so check that both edits are there",
	}
	for _, notice := range l.Notices {
		if notice.Lease == "" {
			continue
		}
		if len(sentences) == shown {
			return append(sentences, "there are more collisions with other leases, which the log marks")
		}
		sentence := fmt.Sprintf(formats[notice.Kind], notice.Lease, name(l, notice.Resource, notice.Path))
		if notice.SavedAs != "" {
			sentence += fmt.Sprintf(" (kept as %q)", notice.SavedAs)
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

// refusedHosts returns a sentence with the flags that would have allowed them, if there are any.
func refusedHosts(l protocol.Delegation, shown int) []string {
	var flags []string
	for _, notice := range l.Notices {
		if notice.Kind == protocol.NoticeHost && strings.HasPrefix(notice.Path, "[") { // a shell would take it for a pattern
			flags = append(flags, "--allow-host '"+notice.Path+"'")
		} else if notice.Kind == protocol.NoticeHost && notice.Path != "" {
			flags = append(flags, "--allow-host "+notice.Path)
		}
	}
	if len(flags) == 0 {
		return nil
	}
	sentence := "the sandbox refused the task some hosts; to allow them, add " + strings.Join(flags[:min(shown, len(flags))], " ")
	if l.PeerURL != "" {
		sentence += " to the executor's command"
	}
	if len(flags) > shown {
		sentence += " (the log has more)"
	}
	return []string{sentence}
}

// NoticesOfReplay prints those that a replay has left.
func NoticesOfReplay(left []protocol.Notice) {
	for _, sentence := range notices(protocol.Delegation{Notices: left}, 200) {
		Notice("awcp-mount: %s", sentence)
	}
}
