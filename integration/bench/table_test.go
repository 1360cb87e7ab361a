package main

import (
	"testing"
	"time"
)

func TestTableShowsMediansRatiosBoundsAndFailures(t *testing.T) {
	const ms = time.Millisecond
	untar, rm := &job{row: row{name: "untar", title: "untar"}}, &job{row: row{name: "rm", title: "rm"}}
	got := table{link: farLink, rows: []row{untar.row, rm.row}, peers: allPeers, cells: []*cell{
		{job: untar, peer: awcpPeer, link: loopback, times: []time.Duration{ms}},
		{job: untar, peer: awcpPeer, link: farLink, times: []time.Duration{900 * ms, 400 * ms, 500 * ms}},
		{job: untar, peer: sshfsPeer, link: farLink, times: []time.Duration{120_000 * ms}, atLeast: true, state: ranTogether},
		{job: untar, peer: rclonePeer, link: farLink, times: []time.Duration{9000 * ms}, state: ranOnce},
		{job: untar, peer: localPeer, times: []time.Duration{40 * ms, 60 * ms}},
		{job: rm, peer: awcpPeer, link: farLink, state: failed},
		{job: rm, peer: sshfsPeer, link: farLink, times: []time.Duration{2000 * ms}},
		{job: rm, peer: rclonePeer, link: farLink, state: failed},
		{job: rm, peer: localPeer, times: []time.Duration{5 * ms}},
	}}.markdown()

	want := `| 20 ms round trip | awcp | sshfs | rclone | local | awcp / local | sshfs / awcp | rclone / awcp |
|---|--:|--:|--:|--:|--:|--:|--:|
| untar | 500 ms | ≥ 120 s ‡ | 9.00 s † | 50.0 ms | 10.0x | ≥ 240x | 18.0x |
| rm | FAILED | 2.00 s | FAILED | 5.00 ms | - | - | - |
`
	if got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}
