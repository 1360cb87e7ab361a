package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheProbeFailsUnlessTheDecoyIsClosed(t *testing.T) {
	p := Policy{Decoy: filepath.Join(t.TempDir(), "decoy")}
	if err := p.Probe(); err != nil {
		t.Error(err)
	}
	if err := os.WriteFile(p.Decoy, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := p.Probe(); err == nil || !strings.Contains(err.Error(), "does not hold") {
		t.Errorf("with the decoy open: %v", err)
	}
}

func TestSeatbeltLetsTheInnermostPathDecide(t *testing.T) {
	p := Policy{
		Read: []string{"/none/closed/shown", "/none"}, Write: []string{`/none/a"b\`}, Closed: []string{"/none/closed"},
		Places: []Place{{Dir: "/none/closed/own"}}, Network: Filtered, Ports: []uint16{81},
	}
	rest := p.SeatbeltProfile()
	for _, want := range []string{
		"(deny default)", `file-map-executable (subpath "/none"))`, `file-write* network-bind network-outbound (subpath "/none/a\"b\\"))`,
		`(deny file-read-data`, `(subpath "/none/closed"))`, `(subpath "/none/closed/shown"))`, `(subpath "/none/closed/own"))`, `(remote tcp "localhost:81")`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%s is missing or out of order in:\n%s", want, p.SeatbeltProfile())
		}
	}
	for network, open := range map[Network]bool{Filtered: false, Offline: false, Open: true} {
		if p.Network = network; strings.Contains(p.SeatbeltProfile(), "(remote ip)") != open {
			t.Errorf("with the network %s:\n%s", network, p.SeatbeltProfile())
		}
	}
}
