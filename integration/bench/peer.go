package main

import (
	"context"
	"time"
)

// A peer is a way for work to reach the source. The local disk needs neither
// of the functions.
type peer struct {
	name string
	// version also finds out early that the peer is not installed.
	version func(context.Context, options) (string, error)
	// lend starts serving the trial's source over its link.
	lend func(context.Context, *trial) (*mounter, error)
	// A rival is another project's mount. Some of its trials would take minutes.
	rival bool
	// refetches says that reading a file again crosses the link again.
	refetches bool
	// writeBack, if set, is how long the peer sits on a closed file before it
	// uploads it. Such uploads overlap, so they end in any order.
	writeBack time.Duration
}

var (
	awcpPeer   = peer{name: "awcp", version: awcpVersion, lend: lendByAWCP}
	sshfsPeer  = peer{name: "sshfs", version: sshfsVersion, lend: lendBySSHFS, rival: true, refetches: true}
	rclonePeer = peer{name: "rclone", version: rcloneVersion, lend: lendByRclone, rival: true, writeBack: rcloneWriteBack}
	localPeer  = peer{name: "local"}

	allPeers = []peer{awcpPeer, sshfsPeer, rclonePeer, localPeer}
)

func (p peer) String() string { return p.name }

func (p peer) isLocal() bool { return p.lend == nil }
