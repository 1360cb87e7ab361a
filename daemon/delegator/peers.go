package delegator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/awcp-mount/awcp-mount/daemon/internal/home"
	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const peersVersion = 1

// peersFile is the content of peers.json.
type peersFile struct {
	Version int                     `json:"version"`
	Peers   map[string]peer.Address `json:"peers"`
}

func (d *Delegator) peersPath() string { return filepath.Join(d.config.Home, "peers.json") }

func (d *Delegator) loadPeers() (map[string]peer.Address, error) {
	file := peersFile{Peers: map[string]peer.Address{}}
	text, err := os.ReadFile(d.peersPath())
	if errors.Is(err, fs.ErrNotExist) {
		return file.Peers, nil
	}
	if err == nil && (json.Unmarshal(text, &file) != nil || file.Version != peersVersion || file.Peers == nil) {
		err = fmt.Errorf("%s is damaged, or from a later version; upgrade awcp-mount, or delete it and pair again", d.peersPath())
	}
	return file.Peers, err
}

func (d *Delegator) changePeers(change func(map[string]peer.Address) error) error {
	d.pairing.Lock()
	defer d.pairing.Unlock()
	peers, err := d.loadPeers()
	if err == nil {
		err = change(peers)
	}
	if err != nil {
		return err
	}
	text, _ := json.MarshalIndent(peersFile{peersVersion, peers}, "", "  ")
	return renameio.WriteFile(d.peersPath(), text, 0o600, renameio.WithTempDir(d.config.Home))
}

func peerName(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// AddPeer remembers an executor's pairing string, or its bare URL, under a name,
// in place of any that had it. It refuses one that the executor does not accept.
func (d *Delegator) AddPeer(ctx context.Context, name, pairing string) (protocol.Peer, error) {
	name = peerName(name)
	if protocol.CheckID(name) != nil {
		return protocol.Peer{}, protocol.Errorf(protocol.InvalidRequest, "a peer's name is made of letters, digits, dots, dashes and underscores").
			WithHint("give the name first, then the pairing string")
	}
	address, err := peer.ParseAddress(pairing)
	var complete peer.Address
	if err == nil {
		complete, err = d.complete(address)
	}
	if err != nil {
		return protocol.Peer{}, err
	}
	added := protocol.Peer{Name: name, URL: address.URL, Fingerprint: address.Fingerprint}
	executor := peer.New(complete)
	defer executor.Close()
	if err := executor.Probe(ctx); protocol.CodeOf(err) == protocol.AuthFailed {
		return added, err
	} else if err != nil {
		added.Warning = protocol.ErrorOf(err, "").Error()
	}
	return added, d.changePeers(func(peers map[string]peer.Address) error {
		peers[name] = address
		return nil
	})
}

// RemovePeer forgets an executor. Its open leases go on.
func (d *Delegator) RemovePeer(name string) error {
	return d.changePeers(func(peers map[string]peer.Address) error {
		if _, known := peers[peerName(name)]; !known {
			return protocol.Errorf(protocol.NotFound, "there is no peer %.140q", name).WithHint("\"awcp-mount peer list\" shows them all")
		}
		delete(peers, peerName(name))
		return nil
	})
}

// Peers returns the paired executors, by name.
func (d *Delegator) Peers() ([]protocol.Peer, error) {
	peers, err := d.loadPeers()
	list := []protocol.Peer{}
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		list = append(list, protocol.Peer{Name: name, URL: peers[name].URL, Fingerprint: peers[name].Fingerprint})
	}
	return list, err
}

// address finds out how to call the executor that a request names.
func (d *Delegator) address(request protocol.Request) (peer.Address, error) {
	peers, err := d.loadPeers()
	address, known := peers[peerName(request.ExecutorURL)]
	if err == nil && !known {
		address, err = peer.ParseAddress(request.ExecutorURL)
	}
	if err != nil {
		return address, err
	}
	for _, paired := range peers {
		if paired.URL == address.URL && address.Token == "" {
			address = paired
		}
	}
	address.Token = cmp.Or(address.Token, request.Token)
	return d.complete(address)
}

// complete takes an executor on this machine to be this home's, unless it was paired.
func (d *Delegator) complete(address peer.Address) (_ peer.Address, err error) {
	if !address.Local() || address.Token != "" {
		return address, address.Check()
	}
	if strings.HasPrefix(address.URL, "https:") {
		certificate, err := home.Certificate(d.config.Home)
		if err != nil {
			return address, err
		}
		address.Fingerprint = peer.Fingerprint(certificate.Leaf)
	}
	address.Token, err = home.Token(d.config.Home, home.ExecutorToken)
	return address, err
}
