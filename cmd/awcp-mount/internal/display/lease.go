package display

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// shortID is "dlg_" and enough of the rest to be typed as a prefix.
const shortID = 12

// List prints one line for each lease.
func List(leases []protocol.Delegation) error {
	if len(leases) == 0 {
		_, err := fmt.Println("No leases yet. \"awcp-mount run\", \"delegate\" and \"share\" each make one.")
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tBEGAN\tDIRECTORY\tTASK")
	for _, l := range leases {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", l.ID[:shortID], l.State, humanize.Time(l.CreatedAt.Time),
			line(l.Environment.Resources[0].Source, 80), line(l.Task.Description, 40))
	}
	return table.Flush()
}

// Status prints all about one lease.
func Status(l protocol.Delegation) error {
	var text strings.Builder
	row := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-11s%s\n", label, strings.ReplaceAll(Text(value), "\n", "\n           "))
		}
	}
	row("Lease", l.ID)
	row("State", string(l.State))
	row("Task", l.Task.Description)
	row("Peer", l.PeerURL)
	row("Transport", string(l.Transport))
	for _, resource := range l.Environment.Resources {
		if l.LeaseConfig.AccessMode == protocol.ReadOnly {
			resource.Mode = protocol.ReadOnly
		}
		row("Resource", fmt.Sprintf("%s = %s (%s)", resource.Name, resource.Source, resource.Mode))
	}
	row("Began", Time(l.CreatedAt))
	if l.State.Final() {
		row("Ended", Time(l.UpdatedAt))
	} else if l.ActiveLease != nil {
		row("Expires", Time(l.ActiveLease.ExpiresAt))
	}
	if l.Error != nil {
		row("Error", fmt.Sprintf("%s: %v", l.Error.Code, l.Error))
	}
	if l.Result != nil {
		row("Summary", l.Result.Summary)
	}
	_, err := io.WriteString(os.Stdout, text.String())
	return err
}

// Time gives a time in the local zone.
func Time(t protocol.Time) string { return t.Local().Format(time.DateTime) }

// Notice tells the user something, beside a command's real output.
func Notice(format string, args ...any) {
	fmt.Fprintln(os.Stderr, Text(fmt.Sprintf(format, args...)))
}

// Events returns an observer that shows a task's output as it comes, and its
// summary if it printed nothing. stdout receives the standard output.
func Events(stdout *os.File) func(protocol.Event) {
	streams := map[string]io.Writer{protocol.Stdout: filtered(stdout), protocol.Stderr: filtered(os.Stderr)}
	printed := false
	return func(event protocol.Event) {
		switch {
		case event.Type == protocol.EventOutput:
			_, _ = cmp.Or(streams[event.Stream], io.Discard).Write(event.Data)
			printed = printed || event.Stream == protocol.Stdout
		case event.Status == protocol.StatusProgress && event.Message != "":
			Notice("awcp-mount: %s", event.Message)
		case event.Type == protocol.EventDone && !printed && event.Result != nil && event.Summary != "":
			fmt.Fprintln(streams[protocol.Stdout], event.Summary)
		}
	}
}
