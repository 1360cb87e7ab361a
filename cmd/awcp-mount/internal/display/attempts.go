package display

import (
	"bytes"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// maxHeldLine is how much of a line is held back until its end comes.
const maxHeldLine = 16 << 10

// Attempts shows the output of several tasks on standard error, in whole lines that begin with the attempt's name.
type Attempts struct {
	mu   sync.Mutex
	held map[stream][]byte
}

type stream struct{ attempt, name string }

// NewAttempts returns an Attempts, which is safe for concurrent use.
func NewAttempts() *Attempts { return &Attempts{held: map[stream][]byte{}} }

// Event shows an attempt's output and its progress.
func (a *Attempts) Event(name string, event protocol.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch from := (stream{name, event.Stream}); {
	case event.Type == protocol.EventOutput:
		text := append(a.held[from], event.Data...)
		end := bytes.LastIndexByte(text, '\n') + 1
		if len(text)-end > maxHeldLine {
			end = len(text)
		}
		tell(name, string(text[:end]))
		a.held[from] = bytes.Clone(text[end:])
	case event.Type == protocol.EventPort, event.Status == protocol.StatusProgress && event.Progress == nil:
		a.flush(name)
		tell(name, event.Message)
	}
}

// Ended tells what has become of an attempt. err is why it could not be started or checked.
func (a *Attempts) Ended(name string, l protocol.Delegation, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flush(name)
	for _, sentence := range notices(l, 10) {
		tell(name, sentence)
	}
	switch {
	case err != nil:
		tell(name, "failed: "+err.Error())
	case l.Error != nil:
		tell(name, string(l.State)+": "+l.Error.Error())
	case l.Check == nil:
		tell(name, string(l.State))
	}
	if l.Check != nil {
		tell(name, "the check "+verdict(*l.Check))
	}
}

func (a *Attempts) flush(name string) {
	for _, from := range []stream{{name, protocol.Stdout}, {name, protocol.Stderr}} {
		tell(name, string(a.held[from]))
		delete(a.held, from)
	}
}

// tell shows only the last state of a line that was redrawn, as a progress bar is.
func tell(name, text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		Notice("[%s] %s", name, line[strings.LastIndexByte(line, '\r')+1:])
	}
}

// Serial makes an observer safe for concurrent use.
func Serial(observe func(protocol.Event)) func(protocol.Event) {
	var mu sync.Mutex
	return func(event protocol.Event) {
		mu.Lock()
		defer mu.Unlock()
		observe(event)
	}
}

// NextAfterAttempts names the commands for attempts that have just ended, if any has staged work.
func NextAfterAttempts(compared []protocol.Compared) {
	for _, c := range compared {
		if c.Lease.Staged() {
			Notice("awcp-mount: the results are staged; give a name to \"awcp-mount diff\", \"shell\" or \"apply\", or two to \"compare\"")
			return
		}
	}
}

// AskAboutRivals asks whether to discard the other attempts of a group.
func AskAboutRivals(rivals []protocol.Delegation) {
	Notice("Discard the other %s, %s? [y/N]", english.PluralWord(len(rivals), "attempt", ""), titles(rivals))
}

// RivalsStay names the command that discards them. It has ids, since a name may be another lease's in another project.
func RivalsStay(rivals []protocol.Delegation) {
	var ids []string
	for _, l := range rivals {
		ids = append(ids, l.ID[:shortID])
	}
	Notice("awcp-mount: still staged: %s; if you are done with that work, run \"awcp-mount discard %s\"", titles(rivals), strings.Join(ids, " "))
}

func titles(leases []protocol.Delegation) string {
	var names []string
	for _, l := range leases {
		names = append(names, title(l))
	}
	return english.WordSeries(names, "and")
}
