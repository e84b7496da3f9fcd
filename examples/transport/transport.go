// Package unixsock is the transport "unix": messages over Unix sockets. It joins
// processes that share a directory, even from different network namespaces.
//
//	ucp.Options{Transports: append(ucp.DefaultTransports(), unixsock.New())}
//
// It is written to be copied. Goroutines do the waiting and hand events to
// Progress, which suits anything that has a [net.Conn].
package unixsock

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	name        = "unix"
	idSize      = 12
	frameHeader = 3 // the message's id, and its length as a little-endian uint16
	maxMessage  = 1<<16 - 1
	queueLength = 64
)

var (
	settings = config.NewTable("UNIX", "Unix socket transport", nil)
	dirKey   = config.Declare(settings, "DIR", "/tmp", config.String(),
		"The directory that holds the workers' sockets. Peers must share it, under any name.")
)

// New returns the transport.
func New() uct.Transport { return transport{} }

type transport struct{}

func (transport) Names() []string           { return []string{name} }
func (transport) Settings() []*config.Table { return []*config.Table{settings} }

func (transport) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	if err := env.Excluded(name, ""); err != nil {
		return nil, []uct.Dropped{{Name: name, Reason: err}}
	}
	dir := dirKey.Get(env.Config)
	if _, err := os.Stat(dir); err != nil {
		return nil, []uct.Dropped{{Name: name, Reason: fmt.Errorf("%w; set %s to a directory", err, dirKey.Name())}}
	}
	return []uct.Resource{{
		Name:   name,
		Device: "socket",
		// ucp takes the cheapest path, so these estimates put us behind shm and tcp.
		Caps: uct.Caps{Message: uct.Cost{Overhead: 3 * time.Microsecond, Latency: 10 * time.Microsecond, Bandwidth: 1e9}},
		Open: func(p uct.Params) (uct.Interface, error) { return listen(dir, env.Log, p) },
	}}, nil
}

// iface is one worker's socket. Its goroutines leave all calls of ucp, but for
// Wake, to Progress.
type iface struct {
	params   uct.Params
	dir      string
	id       [idSize]byte
	listener *net.UnixListener

	events chan func() // while it is full, nothing is read, which holds peers back
	armed  atomic.Bool

	ctx   context.Context // ends with Close, and the endpoints with it
	end   context.CancelCauseFunc
	tasks sync.WaitGroup
}

func listen(dir string, log *zap.Logger, p uct.Params) (uct.Interface, error) {
	i := &iface{params: p, dir: dir, events: make(chan func(), queueLength)}
	rand.Read(i.id[:])
	var err error
	if i.listener, err = net.ListenUnix("unix", i.socket(i.id[:])); err != nil {
		return nil, fmt.Errorf("%w; %s must be a short path to a writable directory", err, dirKey.Name())
	}
	i.ctx, i.end = context.WithCancelCause(context.Background())
	i.tasks.Go(func() { i.accept(log) })
	return i, nil
}

// socket spells the id in hex, so that a peer's cannot lead out of the directory.
func (i *iface) socket(id []byte) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(i.dir, fmt.Sprintf("ucx-%x", id))}
}

func (i *iface) Address() uct.Address { return uct.Address{Interface: i.id[:]} }

func (i *iface) Reachable(peer uct.Address) error {
	if len(peer.Interface) != idSize {
		return fmt.Errorf("%w: damaged address", ucs.ErrInvalid)
	}
	if _, err := os.Stat(i.socket(peer.Interface).Name); err != nil {
		return fmt.Errorf("%w: the peer is gone, or does not share our %s: %w", ucs.ErrUnreachable, dirKey.Name(), err)
	}
	return nil
}

// Dial does not wait: the kernel connects a Unix socket, or refuses, at once.
func (i *iface) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	if err := i.Reachable(peer); err != nil {
		return nil, err
	}
	conn, err := net.DialUnix("unix", nil, i.socket(peer.Interface))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ucs.ErrUnreachable, err)
	}
	e := i.newEndpoint(conn, h)
	e.start()
	return e, nil
}

func (i *iface) accept(log *zap.Logger) {
	for i.ctx.Err() == nil {
		if conn, err := i.listener.AcceptUnix(); err == nil {
			e := i.newEndpoint(conn, nil)
			e.post(func() { // ahead of its messages
				if e.handler = i.params.Accept(e); e.handler == nil {
					_ = e.Close()
				}
			})
			e.start()
		} else if i.ctx.Err() == nil { // out of descriptors, most likely
			log.Warn("a peer has to wait", zap.Error(err))
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (i *iface) Progress() int {
	n := len(i.events)
	for range n {
		(<-i.events)()
	}
	return n
}

// Arm sets the flag and then looks for events. Goroutines add one and then call
// wake, so one side always sees the other.
func (i *iface) Arm() bool {
	i.armed.Store(true)
	return len(i.events) == 0
}

func (i *iface) wake() {
	if i.armed.Swap(false) {
		i.params.Wake()
	}
}

// nudge makes sure of a call of Progress, and never waits.
func (i *iface) nudge() {
	select {
	case i.events <- func() {}:
	default:
	}
	i.wake()
}

func (i *iface) Close() error {
	if i.ctx.Err() != nil {
		return nil
	}
	i.end(ucs.ErrClosed)
	defer i.tasks.Wait()
	return i.listener.Close() // which removes the socket's file
}

// endpoint is a connection, with a goroutine for each direction.
type endpoint struct {
	iface   *iface
	conn    *net.UnixConn
	handler uct.Handler
	queue   chan job
	refused atomic.Bool // a caller may be waiting for room in the queue

	ctx context.Context // its cause is why the endpoint has ended
	end context.CancelCauseFunc
}

// job is a frame to write, or a flush.
type job struct {
	frame   []byte
	flushed uct.Completion
}

func (i *iface) newEndpoint(conn *net.UnixConn, h uct.Handler) *endpoint {
	e := &endpoint{iface: i, conn: conn, handler: h, queue: make(chan job, queueLength)}
	e.ctx, e.end = context.WithCancelCause(i.ctx)
	context.AfterFunc(e.ctx, func() { _ = conn.Close() })
	return e
}

func (e *endpoint) start() {
	e.iface.tasks.Go(e.write)
	e.iface.tasks.Go(func() {
		err := fmt.Errorf("%w: %w", ucs.ErrPeerFailed, e.read())
		e.post(func() { e.end(err); e.handler.Failed(err) })
	})
}

// post has Progress run event, unless the endpoint has ended by then.
func (e *endpoint) post(event func()) {
	select {
	case e.iface.events <- func() {
		if e.ctx.Err() == nil {
			event()
		}
	}:
		e.iface.wake()
	case <-e.ctx.Done():
	}
}

func (e *endpoint) MaxMessage() int { return maxMessage }

func (e *endpoint) Send(id uint8, header, payload []byte, _ uct.Flags) error {
	size := len(header) + len(payload)
	if size > maxMessage || id > uct.MaxMessageID {
		return fmt.Errorf("%w: a message with id %d and %d bytes", ucs.ErrInvalid, id, size)
	}
	if err := e.room(); err != nil {
		return err
	}
	e.queue <- job{frame: slices.Concat(binary.LittleEndian.AppendUint16([]byte{id}, uint16(size)), header, payload)}
	return nil
}

// Flush needs no answer: what is written to a Unix socket lies with the peer.
func (e *endpoint) Flush(c uct.Completion) (done bool, err error) {
	if err = e.room(); err == nil {
		e.queue <- job{flushed: c}
	}
	return false, err
}

// room returns nil if the queue takes a job. As in Arm, the flag is set first.
func (e *endpoint) room() error {
	if err := context.Cause(e.ctx); err != nil {
		return err
	}
	if e.refused.Store(true); len(e.queue) == cap(e.queue) {
		return uct.ErrBusy
	}
	e.refused.Store(false)
	return nil
}

func (e *endpoint) Close() error {
	e.end(ucs.ErrClosed)
	return nil
}

func (e *endpoint) write() {
	for {
		select {
		case <-e.ctx.Done():
			return
		case j := <-e.queue:
			if e.refused.Swap(false) {
				e.iface.nudge()
			}
			if j.flushed != nil {
				e.post(func() { j.flushed.Complete(nil) })
			} else if _, err := e.conn.Write(j.frame); err != nil {
				_ = e.conn.CloseRead() // the reader reports it, after the messages that have come
				return
			}
		}
	}
}

func (e *endpoint) read() error {
	for r := bufio.NewReader(e.conn); ; {
		var header [frameHeader]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return err
		}
		data := make([]byte, binary.LittleEndian.Uint16(header[1:]))
		if _, err := io.ReadFull(r, data); err != nil {
			return err
		}
		e.post(func() { e.handler.Receive(header[0], data) })
	}
}
