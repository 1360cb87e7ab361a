package archive

import (
	"io"
	"os"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

func TestChangesHaveBothVersions(t *testing.T) {
	r := newTrip(t, "write edited old; write gone old; write kept old; link link old").send()
	must(t, os.Rename(r.zip(), r.zip()+".sent"))
	sent, err := Open(r.zip()+".sent", 0)
	must(t, err)
	defer sent.Close()
	r.act(r.copy, "write edited new; rm gone; rm link; link link new; write made new")
	r.sentZip = sent
	changes := r.result()
	text := func(f *changeset.File) string {
		if f == nil {
			return ""
		} else if !f.Regular() {
			return "->" + f.Target
		}
		reader, err := f.Open()
		must(t, err)
		defer reader.Close()
		content, err := io.ReadAll(reader)
		must(t, err)
		return string(content)
	}
	var got []string
	for _, c := range changes {
		got = append(got, c.Path+":"+text(c.Before)+":"+text(c.After))
	}
	equal(t, "the changes", got, []string{"edited:old:new", "gone:old:", "link:->old:->new", "made::new"})
}
