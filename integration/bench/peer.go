package main

import "context"

// A peer is a way for work to reach the source. The local disk needs neither
// of the functions.
type peer struct {
	name string
	// version also finds out early that the peer is not installed.
	version func(context.Context, options) (string, error)
	// lend starts serving the trial's source over its link.
	lend func(context.Context, *trial) (*mounter, error)
}

var (
	awcpPeer  = peer{name: "awcp", version: awcpVersion, lend: lendByAWCP}
	sshfsPeer = peer{name: "sshfs", version: sshfsVersion, lend: lendBySSHD}
	localPeer = peer{name: "local"}

	allPeers = []peer{awcpPeer, sshfsPeer, localPeer}
)

func (p peer) String() string { return p.name }

func (p peer) isLocal() bool { return p.lend == nil }
