package main

import (
	"strings"
	"testing"
	"time"
)

func TestReportShowsMediansRatiosAndFailures(t *testing.T) {
	opts, err := parseOptions([]string{"-rows", "rm,untar", "-links", "20ms"})
	if err != nil {
		t.Fatal(err)
	}
	const ms = time.Millisecond
	untar, rm, far := opts.rows[0], opts.rows[1], opts.links[0]
	got := report{options: opts, cells: []*cell{
		{row: untar, peer: awcpPeer, link: far, times: []time.Duration{900 * ms, 400 * ms, 500 * ms}},
		{row: untar, peer: sshfsPeer, link: far, times: []time.Duration{150_000 * ms}, slow: true},
		{row: untar, peer: localPeer, times: []time.Duration{40 * ms, 60 * ms}},
		{row: rm, peer: awcpPeer, link: far, failed: true},
		{row: rm, peer: sshfsPeer, link: far, times: []time.Duration{2000 * ms}},
		{row: rm, peer: localPeer, times: []time.Duration{5 * ms}},
	}}.markdown()

	want := `
| Row | awcp | sshfs | local | awcp / local | sshfs / local | sshfs / awcp |
|---|--:|--:|--:|--:|--:|--:|
| untar | 500 ms | 150 s † | 50.0 ms | 10.0x | 3000x | 300x |
| ` + rm.title + ` | FAILED | 2.00 s | 5.00 ms | - | 400x | - |

† Run once`
	if !strings.Contains(got, want) {
		t.Fatalf("got\n%s\nwant it to contain\n%s", got, want)
	}
}
