package sandbox

import (
	"strings"
	"testing"
)

func TestOnlyWhatIsEnforcedIsAdvertised(t *testing.T) {
	for abi, want := range map[int]struct {
		cwdOnly   bool
		shortfall string
	}{
		0: {false, "not confined"}, 1: {false, "not confined"}, 2: {false, "truncating"},
		3: {true, "signalling"}, 6: {true, "named Unix sockets"}, 9: {true, ""},
	} {
		s, err := newWith(Options{}, abi)
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Profile(); got.CwdOnly != want.cwdOnly || !got.AllowNetwork {
			t.Errorf("Landlock %d: the profile is %+v", abi, got)
		}
		if got := s.Shortfall(); !strings.Contains(got, want.shortfall) || (got == "") != (want.shortfall == "") {
			t.Errorf("Landlock %d: the shortfall is %q, want %q", abi, got, want.shortfall)
		}
	}
}

func TestNoNetworkIsNeverDroppedQuietly(t *testing.T) {
	if _, err := newWith(Options{NoNetwork: true}, 0); err == nil {
		t.Error("a machine without a sandbox took --no-network")
	}
}
