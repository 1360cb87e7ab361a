package main

import (
	"bufio"
	"errors"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/attempt"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// offerToDiscardRivals follows the apply of an attempt. Without someone to ask, it names the command.
func offerToDiscardRivals(c *cli.Context, daemon *client.Client, applied protocol.Delegation) error {
	rivals, err := attempt.Rivals(c.Context, daemon, applied)
	if err != nil || len(rivals) == 0 {
		return err
	}
	attended := !c.Bool("json") && inForeground() && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
	if attended {
		display.AskAboutRivals(rivals)
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer keeps them
		answer = strings.ToLower(strings.TrimSpace(answer))
		attended = answer == "y" || answer == "yes"
	}
	if !attended {
		display.RivalsStay(rivals)
		return nil
	}
	for _, rival := range rivals {
		_, failed := daemon.Discard(c.Context, rival.ID, protocol.DiscardRequest{Reason: "another attempt was applied"})
		err = errors.Join(err, failed)
	}
	return err
}
