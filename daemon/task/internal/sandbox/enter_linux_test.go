package sandbox

import (
	"strings"
	"testing"
)

func TestTheSandboxIsNeverWeakerInSilence(t *testing.T) {
	for abi, want := range map[int]string{3: "signal", 6: "named Unix sockets", 9: "proxy's port."} {
		if got := shortfall(Landlock, Filtered, abi); !strings.Contains(got, want) || !strings.Contains(got, "mode") {
			t.Errorf("Landlock %d: the shortfall is %q, want %q", abi, got, want)
		}
	}
	if shortfall(Namespaces, Open, 5) == "" || shortfall(Namespaces, Open, 6)+shortfall(Namespaces, Filtered, 0) != "" {
		t.Error("a view falls short only of closing abstract sockets, in the machine's own network")
	}
	for _, c := range []struct {
		abi     int
		network Network
		works   bool
	}{{0, Offline, false}, {2, Open, false}, {3, Offline, true}, {3, Filtered, false}, {4, Filtered, true}} {
		if err := check(Landlock, c.network, c.abi); (err == nil) != c.works {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
