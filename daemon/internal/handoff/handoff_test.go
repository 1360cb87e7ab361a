package handoff

import (
	"strconv"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestALongChainStaysBoundedQuotedAndPrivate(t *testing.T) {
	noise := strings.Repeat("\nnoise\rnoise\u2028/home/me/src/é", 2000)
	p := Past{Private: map[string]string{"/home/me": "~"}}
	p.Error, p.Changes = protocol.Errorf(protocol.TaskFailed, "see \"/var/private/x\" %s", noise), &protocol.Changes{}
	for i := range 120 {
		p.Prompts = Trail(p.Prompts, "goal "+strconv.Itoa(i)+noise)
		p.Changes.Paths = append(p.Changes.Paths, protocol.Change{Path: noise[:480]})
		p.Note(protocol.Entry{Actor: protocol.ActorTask, Action: protocol.ActionIntent, Text: noise})
		p.Note(protocol.Entry{Actor: protocol.ActorOwner, Action: protocol.ActionAnswer, Text: noise})
	}
	prompt := p.Prompt(CarryOn)
	if len(prompt) > 50<<10 || !strings.Contains(prompt, "goal 0\n") || !strings.Contains(prompt, "goal 119\n") {
		t.Errorf("the prompt has %d bytes, and begins %.600q", len(prompt), prompt)
	}
	for _, unwanted := range []string{"\nnoise", "\r", "\u2028", "/home", "/var"} {
		if strings.Contains(prompt, unwanted) {
			t.Errorf("the prompt has %q", unwanted)
		}
	}
}
