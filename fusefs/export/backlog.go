package export

// InFlight returns how many ops the mounts last said that they hold unacknowledged.
// Only a mount of ours that has a link can say.
func (e *Export) InFlight() (n int, known bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.sessions {
		if backlog, linked := s.Backlog(); linked {
			n, known = n+backlog, true
		}
	}
	return n, known
}
