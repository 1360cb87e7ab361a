package display

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Events returns an observer that shows a task's output as it comes, and its
// summary if it printed nothing. stdout receives the standard output.
func Events(stdout *os.File) func(protocol.Event) {
	streams := map[string]io.Writer{protocol.Stdout: Filtered(stdout), protocol.Stderr: Filtered(os.Stderr)}
	printed := false
	var bar progress
	return func(event protocol.Event) {
		if event.Progress != nil {
			bar.show(event.Message, *event.Progress)
			return
		}
		switch bar.clear(); {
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

// progress is a bar, drawn only on a terminal.
type progress struct {
	bar  *progressbar.ProgressBar
	what string
}

func (p *progress) show(what string, done float64) {
	const steps = 1000
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return
	}
	if p.bar == nil || what != p.what {
		p.clear()
		p.what, p.bar = what, progressbar.NewOptions(steps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(line(what, 30)))
	}
	_ = p.bar.Set(int(steps * max(0, min(1, done))))
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
