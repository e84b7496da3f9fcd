package fault

import (
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct"
)

// Apply is [word.Apply] under [Catch].
//
// With the race detector, sync/atomic runs in C, where a fault ends the process. Such
// a build probes the word first, which misses only memory that goes bad in between.
func Apply(b []byte, op uct.AtomicOp, operand, compare uint64) (old uint64, err error) {
	if race.Enabled && Probe(b, true) != nil {
		return 0, Err
	}
	err = Catch(func() { old = word.Apply(b, op, operand, compare) })
	return old, err
}
