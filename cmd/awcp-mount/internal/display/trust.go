package display

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Trust prints a paragraph for each peer and project.
func Trust(all []protocol.Trust) error {
	if len(all) == 0 {
		_, err := fmt.Println("No history yet. Each lease that changes something adds to it.")
		return err
	}
	const shown = 10
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, t := range all {
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintf(table, "%s in %s\nScore\t%s\n", line(t.Peer, 200), line(t.Project, 200), score(t))
		for _, lease := range t.Leases {
			fmt.Fprintf(table, "Lease\t%.*s  %s  %.2f  %s\n", shortID, lease.DelegationID, Time(lease.EndedAt), lease.Value, feedback(lease.Feedback))
		}
		for _, week := range t.Weeks[max(0, len(t.Weeks)-shown):] {
			fmt.Fprintf(table, "Overridden\t%d of %d (%d%%) in the week of %s\n", week.Overridden, week.Leases, 100*week.Overridden/week.Leases, week.Start.UTC().Format(time.DateOnly))
		}
		for _, at := range t.Interventions[:min(shown, len(t.Interventions))] {
			fmt.Fprintf(table, "Path\t%s: %s\n", line(at.Path, 200), ways(at))
		}
	}
	return table.Flush()
}

func score(t protocol.Trust) string {
	if t.Score == nil {
		return "none yet: its work is still staged, or was not completed"
	}
	text := fmt.Sprintf("%.2f over %s", *t.Score, english.Plural(len(t.Leases), "lease", ""))
	if !t.Established {
		text += ", too few for --min-trust"
	}
	return text
}

func feedback(given []protocol.Feedback) string {
	var parts []string
	for _, f := range given {
		if f.Reason != "" {
			f.Action += " (" + line(f.Reason, 60) + ")"
		}
		parts = append(parts, f.Action)
	}
	if len(parts) == 0 {
		return "kept"
	}
	return line(strings.Join(slices.Compact(parts), ", "), 160)
}

func ways(at protocol.Intervention) string {
	var parts []string
	for i, n := range []int{at.Undone, at.Denied, at.Discarded, at.Collided} {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, []string{"undone", "denied", "discarded", "collided"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}
