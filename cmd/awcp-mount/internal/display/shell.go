package display

import "github.com/awcp-mount/awcp-mount/protocol"

// ShellBegins tells the owner where a shell is.
func ShellBegins(tried protocol.Delegation) {
	Notice("awcp-mount: this shell is in a fork with the work of %s. What you change here is staged apart from that; \"exit\" leaves.", title(tried))
}

// shellEnding is Ending for the lease of a shell.
func shellEnding(l protocol.Delegation) {
	for _, sentence := range refusedHosts(l, 10) {
		Notice("awcp-mount: %s", sentence)
	}
	if len(l.Snapshots) > 0 {
		Notice("awcp-mount: files were changed in the fork, so it is staged as %[1]s, and %[2]s is as it was\n"+
			"awcp-mount: \"awcp-mount compare %[2]s %[1]s\" shows those changes, \"awcp-mount apply %[1]s\" takes them along with the task's, "+
			"and \"awcp-mount discard %[1]s\" drops them", l.ID[:shortID], l.Continues[:shortID])
	}
}
