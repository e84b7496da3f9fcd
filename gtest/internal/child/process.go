package child

import (
	"encoding/json"
	"errors"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Process is a test's handle on a child, which the test's end kills. Methods that
// return no error fail the test on one.
type Process[O, A any] struct {
	Pid int
	// Wait returns how the child ended, as often as it is asked.
	Wait func() error
	// Kill returns once the child is gone. Wait then tells if it had ended before.
	Kill func()

	tb      testing.TB
	process *os.Process
	orders  *json.Encoder
	answers *json.Decoder
}

// Start starts a child.
func Start[O, A any](tb testing.TB, o Options) *Process[O, A] {
	tb.Helper()
	p, err := TryStart[O, A](tb, o)
	require.NoError(tb, err)
	return p
}

// TryStart is [Start] for attributes that the machine may refuse.
func TryStart[O, A any](tb testing.TB, o Options) (*Process[O, A], error) {
	tb.Helper()
	cmd, err := o.command(variable)
	if err != nil {
		return nil, err
	}
	in, noIn := cmd.StdinPipe()
	out, noOut := cmd.StdoutPipe()
	if err := errors.Join(noIn, noOut); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// The cleanup holds little, since a soak starts thousands and watches its heap.
	process, wait := cmd.Process, sync.OnceValue(cmd.Wait)
	kill := func() {
		_ = process.Kill()
		_ = wait()
	}
	tb.Cleanup(kill)
	return &Process[O, A]{
		Pid: process.Pid, Wait: wait, Kill: kill,
		tb: tb, process: process, orders: json.NewEncoder(in), answers: json.NewDecoder(out),
	}, nil
}

// Tell sends an order, and does not wait.
func (p *Process[O, A]) Tell(order O) {
	p.tb.Helper()
	require.NoError(p.tb, p.orders.Encode(order))
}

// Hear waits for the next answer. Any goroutine may call it.
func (p *Process[O, A]) Hear() (answer A, err error) {
	err = p.answers.Decode(&answer)
	return answer, err
}

// Ask sends an order and waits for its answer.
func (p *Process[O, A]) Ask(order O) A {
	p.tb.Helper()
	p.Tell(order)
	answer, err := p.Hear()
	require.NoError(p.tb, err, "the child did not answer")
	return answer
}

// Signal sends a signal, and does not wait.
func (p *Process[O, A]) Signal(s syscall.Signal) {
	p.tb.Helper()
	require.NoError(p.tb, p.process.Signal(s))
}

// Stop returns once all of the child's threads have stopped.
func (p *Process[O, A]) Stop() {
	p.tb.Helper()
	p.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(p.tb, err)
	require.True(p.tb, status.Stopped())
}
