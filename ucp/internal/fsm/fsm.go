// Package fsm holds a state machine to a table of its transitions.
package fsm

import (
	"fmt"
)

const maxStates = 16

// Table says which states may follow each state.
type Table[S ~uint8] struct {
	next [maxStates]uint16
}

// New returns the table in which each key may be followed by its values.
func New[S ~uint8](transitions map[S][]S) (t Table[S]) {
	for from, successors := range transitions {
		for _, to := range successors {
			t.next[from] |= 1 << to
		}
	}
	return t
}

// Allows reports whether to may follow from. Where a peer's message decides the next
// state, ask this first.
func (t *Table[S]) Allows(from, to S) bool { return t.next[from%maxStates]>>(to%maxStates)&1 != 0 }

// Move changes *state. A transition that the table lacks is a bug of ours, and panics,
// as going on could touch a buffer that is no longer ours.
func (t *Table[S]) Move(state *S, to S) {
	if !t.Allows(*state, to) {
		panic(forbiddenError{uint8(*state), uint8(to)})
	}
	*state = to
}

type forbiddenError struct{ from, to uint8 }

func (e forbiddenError) Error() string {
	return fmt.Sprintf("ucp: internal error: state %d cannot follow state %d", e.to, e.from)
}
