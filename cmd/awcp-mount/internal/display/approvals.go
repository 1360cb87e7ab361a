package display

import (
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Request says on one line what a task is waiting for.
func Request(a protocol.Approval) string {
	if a.Kind == protocol.ApprovalQuestion {
		return "the question " + strconv.Quote(a.Question)
	}
	what := a.Action + " " + strconv.Quote(a.Path)
	if a.NewPath != "" {
		what += " to " + strconv.Quote(a.NewPath)
	}
	if a.Resource != "workspace" {
		what += " in " + a.Resource
	}
	if a.Kind != protocol.ApprovalChange {
		what += ", past " + a.Rule
	}
	return Text(what)
}

// Approvals prints one line for each request.
func Approvals(all []protocol.Approval) error {
	if len(all) == 0 {
		_, err := fmt.Println("Nothing is waiting.")
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tLEASE\tDENIED IN\tWAITING")
	for _, a := range all {
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\n", a.ID, a.DelegationID[:shortID], time.Until(a.ExpiresAt.Time).Round(time.Second), Request(a))
	}
	return table.Flush()
}

// Decided confirms a decision.
func Decided(a protocol.Approval, d protocol.Decision) error {
	verb := "Denied"
	switch {
	case d.Approve && a.Kind == protocol.ApprovalQuestion:
		verb = "Answered"
	case d.Approve && d.ForLease:
		verb = "Approved, with all else that " + strconv.Quote(a.Rule) + " would hold"
	case d.Approve:
		verb = "Approved"
	}
	_, err := fmt.Printf("%s: %s\n", verb, Request(a))
	return err
}
