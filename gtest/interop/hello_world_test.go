//go:build interop

package interop_test

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// hello is a run of ucp_hello_world. The server gives its address on a socket. The client sends
// its own in a tagged message, and gets a text back. Each of the three has its length in front.
type hello struct {
	*example
	socket net.Conn
}

const helloTag = 0x1337a880

func counted(data []byte) []byte { return append(words(uint64(len(data))), data...) }

func (h *hello) recv() []byte {
	_, data := h.read(h.worker.ClaimTag(h.ctx, helloTag, ucp.ExactMask))
	h.EqualValues(len(data)-8, le.Uint64(data))
	return data[8:]
}

// helloClient launches a server, and sends it our address.
func helloClient(x *example, args ...string) (*hello, *ucp.Endpoint) {
	x.launch("ucp_hello_world", args...)
	x.prints(1, "Waiting for connection")
	socket, err := net.Dial("tcp", x.hostPort())
	x.NoError(err)
	x.t.Cleanup(func() { x.NoError(socket.Close()) })
	ep := x.connect(x.readFull(socket, int(le.Uint64(x.readFull(socket, 8)))))
	x.NoError(ep.SendTag(x.ctx, helloTag, counted(x.worker.Address())))
	return &hello{x, socket}, ep
}

// helloServer launches a client, and returns its address.
func helloServer(x *example, args ...string) (*hello, []byte) {
	l, err := net.Listen("tcp", x.hostPort())
	x.NoError(err)
	x.launch("ucp_hello_world", append(args, "-n", x.host)...)
	go func() {
		<-x.c.exited
		_ = l.Close() // only to end the Accept
	}()
	socket, err := l.Accept()
	x.NoError(err)
	x.t.Cleanup(func() { x.NoError(socket.Close()) })
	x.write(socket, counted(x.worker.Address()))
	h := &hello{x, socket}
	return h, h.recv()
}

// finish is the barrier at the end of a run without failures.
func (h *hello) finish(ep *ucp.Endpoint) {
	h.readFull(h.socket, 4)
	h.NoError(ep.Close())
	h.write(h.socket, make([]byte, 4))
	h.succeeds()
}

func (h *hello) losesPeer(ep *ucp.Endpoint) {
	_, err := ep.RecvTag(h.ctx, 0, ucp.ExactMask, nil)
	h.ErrorIs(err, ucs.ErrPeerFailed)
}

func TestHelloWorld(t *testing.T) {
	for name, test := range map[string]struct {
		host, wait string
		size       int
	}{
		"Polling": {"127.0.0.1", "-b", 16},
		"Waiting": {"127.0.0.1", "-w", 20000},
		"EventFD": {"127.0.0.1", "-f", 1 << 20},
		"IPv6":    {"::1", "-b", 16},
	} {
		args := []string{test.wait, "-s", strconv.Itoa(test.size)}
		t.Run(name+"/GoClient", func(t *testing.T) {
			h, ep := helloClient(newExample(t, test.host, ucp.CErrorModeNone), args...)
			h.same(cString(theirLetters, test.size), h.recv())
			h.finish(ep)
		})
		t.Run(name+"/GoServer", func(t *testing.T) {
			h, address := helloServer(newExample(t, test.host, ucp.CErrorModeNone), args...)
			ep, text := h.connect(address), cString(ourLetters, test.size)
			h.NoError(ep.SendTag(h.ctx, helloTag, counted(text)))
			h.finish(ep)
			h.Equal(1, strings.Count(h.c.output(), "\n"+string(text[:test.size-1])+"\n"))
		})
	}
}

// With -e, one side dies at some step, and the other must notice. Left out is C's server with
// -e recv, which sleeps for 5 s.
func TestHelloWorldFailures(t *testing.T) {
	begin := func(t *testing.T) *example { return newExample(t, "127.0.0.1", ucp.CErrorModePeer) }
	t.Run("send/CDies", func(t *testing.T) {
		h, ep := helloClient(begin(t), "-e", "send")
		h.losesPeer(ep)
	})
	t.Run("send/GoEnds", func(t *testing.T) {
		h, _ := helloServer(begin(t), "-e", "send")
		h.NoError(h.worker.Close())
		<-h.c.exited
		h.Contains(h.c.output(), "failure handler called")
	})
	t.Run("recv/CDies", func(t *testing.T) {
		h, address := helloServer(begin(t), "-e", "recv")
		<-h.c.exited
		ep, err := h.worker.Connect(h.ctx, address)
		if err == nil {
			err = ep.SendTagSync(h.ctx, helloTag, counted(cString(ourLetters, 16)))
		}
		h.True(errors.Is(err, ucs.ErrPeerFailed) || errors.Is(err, ucs.ErrUnreachable), "%v", err)
	})
	t.Run("keepalive/CDies", func(t *testing.T) {
		h, address := helloServer(begin(t), "-e", "keepalive")
		ep := h.connect(address)
		h.NoError(ep.SendTag(h.ctx, helloTag, counted(cString(ourLetters, 16))))
		h.losesPeer(ep)
	})
	t.Run("keepalive/GoEnds", func(t *testing.T) {
		h, _ := helloClient(begin(t), "-e", "keepalive")
		h.same(cString(theirLetters, 16), h.recv())
		h.NoError(h.worker.Close())
		h.succeeds()
		h.Contains(h.c.output(), "failure handler called")
	})
}
