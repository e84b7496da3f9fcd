package perf

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
)

// steps is the framing of a control connection to ucx_perftest.
type steps struct{ socket net.Conn }

func (s steps) read(r *bufio.Reader) (message, error) {
	if first, _ := r.Peek(4); string(first) == magic[:4] {
		return readFrame(r) // a ucxgo server turns us away
	}
	s.acknowledge()
	step, err := cperf.ReadStep(r)
	return message{Kind: kind(step.Kind), step: step}, err
}

// acknowledge has the kernel acknowledge what has come. C writes a step in parts with Nagle's
// algorithm on, and a delay of 40 ms in each would use up the time of the warm-up.
func (s steps) acknowledge() {
	if tcp, ok := s.socket.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil { // failures cost only that delay
			_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
		}
	}
}

func (s steps) write(w io.Writer, m *message) error {
	if m.Kind == kindFailure {
		return closeWrite(s.socket)
	}
	_, err := w.Write(m.step.Encode())
	return err
}

// take waits for the peer's step and then sends ours. As C writes before it reads, it is never
// more than one step ahead.
func (c *control) take(ours cperf.Step, timeout time.Duration) (cperf.Step, error) {
	m, err := c.answer(message{Kind: kind(ours.Kind), step: ours}, timeout)
	if err == nil && m.step.Status < 0 {
		err = fmt.Errorf("the %s failed with UCX's status %d, and its output says why", c.peer, m.step.Status)
	}
	return m.step, err
}
