package session

import "slices"

const (
	// treeBudget is how many files are listed without being asked for.
	treeBudget = 250_000
	// walkStep is about how many entries one step of the walk lists.
	walkStep = 1024
)

// A frontier holds directories that may not be complete, the most wanted first.
type frontier struct {
	preferred []*file // a stack
	others    []*file
}

func (q *frontier) prefer(dirs []*file) {
	for _, f := range slices.Backward(dirs) {
		q.preferred = append(q.preferred, f)
	}
}

func (q *frontier) add(dirs ...*file) { q.others = append(q.others, dirs...) }

// take returns nil if there are none.
func (q *frontier) take() (f *file) {
	if last := len(q.preferred) - 1; last >= 0 {
		f, q.preferred = q.preferred[last], q.preferred[:last]
	} else if len(q.others) > 0 {
		f, q.others = q.others[0], q.others[1:]
	}
	return f
}

// walk lists about walkStep entries of the directories not yet listed, nearest
// first to whatever was listed on demand or appeared last. It reports whether
// there may be more to list within the budget.
func (s *Session) walk() bool {
	s.frontier.prefer(s.takeFresh())
	return s.walkFrom(&s.frontier)
}

func (s *Session) walkFrom(queue *frontier) bool {
	for listed := 0; listed < walkStep; {
		if len(s.files) >= treeBudget {
			return false
		}
		f := queue.take()
		if f == nil {
			return false
		}
		if f.complete() {
			continue
		}
		if dir, err := s.enter(f); err == nil {
			n, _ := s.list(f, dir, walkStep)
			dir.Close()
			listed += 1 + n
			queue.add(s.takeFresh()...)
		}
	}
	return true
}

// walkFresh lists the directories that have just appeared, and leaves what one
// step cannot reach to the walk.
func (s *Session) walkFresh() {
	if queue := (frontier{others: s.takeFresh()}); s.walkFrom(&queue) {
		s.frontier.add(queue.others...)
	}
}

func (s *Session) takeFresh() []*file {
	fresh := s.fresh
	s.fresh = nil
	return fresh
}
