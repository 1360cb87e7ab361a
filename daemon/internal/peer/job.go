package peer

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/recipe"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// jobMargin is the time that a job has beyond its lease, for the files to travel.
const jobMargin = 5 * time.Minute

// queueLimit is how long a job may wait, where its time limit counts that too. A job whose daemon never returns then still ends.
const queueLimit = 24 * time.Hour

// A Job is an executor that is started for one lease, by a recipe. It is all that it takes to reach that one again, and to stop it.
type Job struct {
	Name    string           `json:"name"`
	URL     string           `json:"url"`
	Token   string           `json:"token,omitempty"`
	Program protocol.Program `json:"program"`
	// Env has the caller's variables that the recipe's commands need.
	Env []string `json:"env,omitempty"`
	// TTL is the lease's at its start.
	TTL protocol.Seconds `json:"ttlSeconds"`
	// Placed is set once there may be something of it on the peer.
	Placed bool `json:"placed,omitempty"`
	// Submitted is when that was first set.
	Submitted protocol.Time `json:"submitted,omitzero"`
	// Host is the machine that the first login led to, if no scheduler places the job.
	Host string `json:"host,omitempty"`
	// Since is when it was first seen to run.
	Since protocol.Time `json:"since,omitzero"`
}

// NewJob describes the job for a lease, whose request has asked for program. lent are its sources.
func NewJob(home, url, lease string, ttl protocol.Seconds, program protocol.Program, callerEnv, lent []string) (*Job, error) {
	place, err := recipe.Parse(home, url)
	if err != nil {
		return nil, err
	}
	if err := place.CheckVolume(); err != nil {
		return nil, err
	}
	j := &Job{Name: "awcp-" + strings.TrimPrefix(lease, protocol.IDPrefix), URL: url, Token: rand.Text(), Program: program, TTL: ttl}
	if program.Agent == "" && len(program.Command) == 0 {
		j.Program.Agent = place.Task.Agent
	}
	s, usual := &j.Program.Sandbox, place.Task.Sandbox
	if place.OnlyJobConfines && (s.NoNetwork || s.LandlockOnly || len(s.AllowHosts)+len(s.Denied) > 0) {
		return nil, protocol.Errorf(protocol.InvalidRequest, "this peer's job is its sandbox, so nothing would enforce --no-network, --allow-host or --landlock-only").
			WithHint("leave them out, or use a peer without sandbox=job")
	}
	j.Program.Enclosed = place.OnlyJobConfines
	s.NoSandbox, s.LandlockOnly = s.NoSandbox || usual.NoSandbox, s.LandlockOnly || usual.LandlockOnly
	if !s.NoNetwork {
		s.NoNetwork, s.OpenNetwork, s.AllowHosts = usual.NoNetwork, s.OpenNetwork || usual.OpenNetwork, slices.Concat(usual.AllowHosts, s.AllowHosts)
	}
	s.Readable, s.Writable, s.Env = slices.Concat(usual.Readable, s.Readable), slices.Concat(usual.Writable, s.Writable), slices.Concat(usual.Env, s.Env)
	// What a name stands for there comes first, so that the caller's value wins.
	for _, entry := range slices.Clone(s.Env) {
		if !strings.Contains(entry, "=") {
			s.Env = append(s.Env, named(callerEnv, strings.TrimSpace(entry))...)
		}
	}
	j.Env, err = recipeEnv(place, callerEnv, lent)
	return j, err
}

// Retired returns what is kept of a job that has gone, for a follow-up. It has no Token, nor any other secret.
func (j Job) Retired() *Job {
	p := j.Program
	return &Job{Name: j.Name, URL: j.URL, Program: protocol.Program{Agent: p.Agent, Command: p.Command, Sandbox: protocol.Sandbox{NoNetwork: p.Sandbox.NoNetwork}}}
}

// HandOn fills in what a follow-up leaves open. What widened the job's sandbox must be given again.
func (j Job) HandOn(next *protocol.Program) {
	if next.Agent == "" && len(next.Command) == 0 {
		next.Agent, next.Command = j.Program.Agent, j.Program.Command
	}
	s := &next.Sandbox
	s.NoNetwork = s.NoNetwork || (j.Program.Sandbox.NoNetwork && !s.NoSandbox && !s.OpenNetwork && len(s.AllowHosts) == 0)
}
