package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
)

// seatbeltBase lets programs start, look up users and check certificates. It leaves out the keychain's services.
const seatbeltBase = `(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.notification_center"
  "com.apple.system.logger" "com.apple.logd" "com.apple.bsd.dirhelper" "com.apple.trustd.agent" "com.apple.FSEvents"))
(allow file-read* (literal "/"))
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") (literal "/dev/ptmx" "/dev/dtracehelper"))
(allow file-read* file-write-data file-ioctl (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys"))
`

// SeatbeltProfile returns the policy in the language of macOS's sandbox, where the last rule that matches decides.
func (p *Policy) SeatbeltProfile() string {
	var profile strings.Builder
	rule := func(format string, path string) {
		fmt.Fprintf(&profile, format+"\n", `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path)+`"`)
	}
	const (
		readRule   = "(allow file-read* file-map-executable (subpath %s))"
		writeRule  = "(allow file-read* file-map-executable file-write* network-bind network-outbound (subpath %s))"
		closedRule = "(deny file-read-data file-read-xattr file-write* network-bind network-outbound (subpath %s))"
	)
	profile.WriteString(seatbeltBase)
	for _, device := range harmlessDevices {
		rule("(allow file-read* file-write-data file-ioctl (literal %s))", device)
	}
	// Parents come first, so that the innermost path decides.
	type pathRule struct{ format, path string }
	var rules []pathRule
	for _, set := range []struct {
		format string
		paths  []string
	}{{readRule, p.Read}, {writeRule, p.Write}, {closedRule, p.Closed}} {
		for _, path := range paths.ResolveAll(set.paths) {
			rules = append(rules, pathRule{set.format, path})
		}
	}
	slices.SortStableFunc(rules, func(a, b pathRule) int { return strings.Compare(a.path, b.path) })
	for _, r := range rules {
		rule(r.format, r.path)
	}
	for _, place := range p.Places {
		rule(writeRule, place.Dir)
	}
	if p.Network == Open {
		profile.WriteString(`(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))` + "\n(allow network-bind network-inbound (local ip))\n(allow system-socket)\n")
	}
	for _, port := range p.Ports {
		rule("(allow network-outbound (remote tcp %s))", fmt.Sprint("localhost:", port))
	}
	return profile.String()
}
