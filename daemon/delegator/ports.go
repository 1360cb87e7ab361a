package delegator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/awcp-mount/awcp-mount/daemon/internal/tunnel"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const maxPorts = 32

// Forward brings a port of a running task to this machine's loopback, until the lease ends. It returns where that is.
func (d *Delegator) Forward(id string, asked protocol.Port) (port protocol.Port, err error) {
	l, err := d.find(id)
	if err != nil {
		return port, err
	}
	switch r := l.current(); {
	case r.State.Final() || r.ActiveLease == nil:
		return port, protocol.Errorf(protocol.InvalidRequest, "the lease %s is not running", r.ID).WithHint("--publish names a port from the start")
	case r.PeerURL == "" && !r.Supervised:
		return port, protocol.Errorf(protocol.InvalidRequest, "a share has no task, and so no ports")
	case r.Transport != protocol.Mount:
		return port, errPortsNeedMount
	}
	err = d.work(func() error {
		port, err = l.publish(asked)
		return err
	})
	return port, err
}

var errPortsNeedMount = protocol.Errorf(protocol.InvalidRequest, "only the transport mount carries ports").WithHint("use that one")

// publishAll opens the ports that a lease was asked for, or that an earlier process had open.
func (l *lease) publishAll() error {
	r := l.current()
	l.change(func(r *record) { r.Ports = nil })
	for _, port := range r.Ports {
		if _, err := l.publish(port); err != nil {
			l.note(err.Error(), nil) // it may have been taken meanwhile, which is no reason to end the task
		}
	}
	for _, port := range r.Publish {
		if _, err := l.publish(port); err != nil {
			return err
		}
	}
	l.change(func(r *record) { r.Publish = nil })
	return nil
}

// publish must be called by one of the delegator's workers.
func (l *lease) publish(port protocol.Port) (protocol.Port, error) {
	l.publishing.Lock()
	defer l.publishing.Unlock()
	open := l.current().Ports
	if i := slices.IndexFunc(open, func(p protocol.Port) bool { return p.Task == port.Task && p.Owner == cmp.Or(port.Owner, p.Owner) }); i >= 0 {
		return open[i], nil
	}
	if port.Task == 0 || len(open) >= maxPorts {
		return port, protocol.Errorf(protocol.InvalidRequest, "a lease forwards up to %d ports, each from 1 to 65535", maxPorts)
	}
	listener, err := listenOnLoopback(cmp.Or(port.Owner, port.Task))
	if err != nil && port.Owner == 0 {
		listener, err = listenOnLoopback(0)
	}
	if err != nil {
		return port, protocol.Errorf(protocol.SetupFailed, "cannot listen on 127.0.0.1:%d: %v", port.Owner, errors.Unwrap(err)).
			WithHint(fmt.Sprintf("name another port, or give %d alone to get a free one", port.Task))
	}
	port.Owner = uint16(listener.Addr().(*net.TCPAddr).Port)
	l.delegator.workers.Go(func() {
		tunnel.Serve(l.access, listener, func(context.Context) (tunnel.Stream, error) { return l.openPort(port.Task) })
	})
	l.tellOwner(fmt.Sprintf("the task's port %d is at 127.0.0.1:%d", port.Task, port.Owner))
	return port, l.save(func(r *record) { r.Ports = append(slices.Clip(r.Ports), port) })
}

func listenOnLoopback(port uint16) (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
}

func (l *lease) openPort(port uint16) (tunnel.Stream, error) {
	if s := l.served.Load(); s != nil {
		if link := s.contacts.latest(); link != nil {
			return link.OpenPort(port)
		}
	}
	return nil, errors.New("the lease has no link")
}

// maxListensTold keeps a test suite that starts many servers from filling the owner's terminal. The log has them all.
const maxListensTold = 10

// observe records what the task's runner has seen it do.
func (l *lease) observe(o protocol.Observation) {
	entry := protocol.Entry{Actor: protocol.ActorTask, Action: o.Action, Text: o.Address(), Refused: o.Refused}
	switch {
	case o.Action == protocol.ActionListen:
		entry.Text = "port " + strconv.Itoa(int(o.Port))
		l.tellOfListener(o.Port)
	case o.Refused:
		entry.Error = "--allow-host " + o.Address() + " would allow it"
		l.notice(protocol.Notice{Kind: protocol.NoticeHost, Path: o.Address()})
	}
	l.remark(entry)
}

func (l *lease) tellOfListener(port uint16) {
	r := l.current()
	message := fmt.Sprintf("the task listens on port %d", port)
	if i := slices.IndexFunc(r.Ports, func(p protocol.Port) bool { return p.Task == port }); i >= 0 {
		message += fmt.Sprintf(", which is at 127.0.0.1:%d", r.Ports[i].Owner)
	} else if l.listensTold.Add(1) > maxListensTold {
		return
	} else if r.Transport == protocol.Mount {
		message += fmt.Sprintf(`; "awcp-mount forward %.12s %d" brings it here`, r.ID, port)
	}
	l.tellOwner(message)
}

// tellOwner is note for what even a command that leaves its terminal to the task should show.
func (l *lease) tellOwner(message string) {
	l.events.Append(protocol.Event{DelegationID: l.id, Type: protocol.EventPort, Timestamp: protocol.Now(), Message: message})
}
