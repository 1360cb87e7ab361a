package protocol

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// All in this file is an addition.

// An Observation is something that a task's runner saw it do on the network.
type Observation struct {
	// Action is ActionConnect or ActionListen.
	Action string `json:"action"`
	// Host is a name or an address. It is empty for a port that the task listens on.
	Host    string `json:"host,omitempty"`
	Port    uint16 `json:"port"`
	Refused bool   `json:"refused,omitempty"`
}

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)

// CheckHost refuses what is neither an address nor a name in lower case. The owner is shown hosts in flags to paste.
func CheckHost(host string) error {
	const longest = 253
	if address, err := netip.ParseAddr(host); (err != nil || address.Zone() != "") && (len(host) > longest || !hostName.MatchString(host)) {
		return invalid("%.80q is not a host's name or address", host)
	}
	return nil
}

func (o *Observation) validate() error {
	switch {
	case o == nil || o.Port == 0:
		return invalid("an observation needs a port")
	case o.Action == ActionListen:
		return nil
	case o.Action == ActionConnect:
		return CheckHost(o.Host)
	}
	return invalid("an observation's action is connect or listen, not %.20q", o.Action)
}

// Address returns HOST:PORT.
func (o Observation) Address() string { return net.JoinHostPort(o.Host, strconv.Itoa(int(o.Port))) }

// A Port brings a task's server to its owner's loopback.
type Port struct {
	Task uint16 `json:"task"`
	// Owner is the port on the delegator's 127.0.0.1. In a request, zero means the task's number if that is free, and else any.
	Owner uint16 `json:"owner,omitempty"`
}

// ParsePort reads PORT, or OWNER:TASK.
func ParsePort(text string) (Port, error) {
	var numbers []uint16
	for part := range strings.SplitSeq(text, ":") {
		n, err := strconv.ParseUint(strings.TrimSpace(part), 10, 16)
		if err != nil || n == 0 || len(numbers) == 2 {
			return Port{}, invalid("%.40q is not a port from 1 to 65535, or two as in 8080:3000 (yours, then the task's)", text)
		}
		numbers = append(numbers, uint16(n))
	}
	if len(numbers) == 1 {
		return Port{Task: numbers[0]}, nil
	}
	return Port{Owner: numbers[0], Task: numbers[1]}, nil
}
