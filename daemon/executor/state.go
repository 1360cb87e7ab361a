package executor

import "slices"

// A state is where a delegation stands, for its executor. Records store these names, and the reference reads them.
type state string

const (
	statePending   state = "pending"
	stateActive    state = "active"
	stateCompleted state = "completed"
	stateError     state = "error"
)

var moves = map[state][]state{
	statePending: {stateActive, stateError},
	stateActive:  {stateCompleted, stateError},
}

func (s state) canBecome(next state) bool { return slices.Contains(moves[s], next) }

func (s state) final() bool { return len(moves[s]) == 0 }
