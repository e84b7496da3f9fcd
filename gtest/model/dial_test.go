package model_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// streamWindow is how much a stream takes before anybody reads it.
const streamWindow = 1 << 20

type listener struct {
	*ucp.Listener
	lifetime
}

// closedByListener reports whether e may have been closed with its listener, for want of an Accept.
func (p *program) closedByListener(e *endpoint) bool {
	l := e.other.dialed
	return l != nil && !l.open() && !p.accepted[e.Endpoint]
}

// listen gives each program a loopback address of its own, or a late Dial could find the
// port of a closed listener in another program's hands.
func (p *program) listen(w *worker) *ucp.Listener {
	return must(w.Listen(fmt.Sprintf("127.%d.%d.%d:0", 1+p.id>>16%254, byte(p.id>>8), byte(p.id))))
}

func (p *program) dial() {
	if !p.wantsEndpoints() {
		return
	}
	w, peer := p.pickWorkers()
	if peer.listener == nil {
		peer.listener = &listener{p.listen(peer), newLifetime("the listener of " + peer.name)}
	}
	address := peer.listener.Addr().String()
	p.beginEndpoint("Dial", w, peer, peer.listener,
		func(ctx context.Context) (*ucp.Endpoint, error) { return w.Dial(ctx, address) },
		func() (ucp.Future[*ucp.Endpoint], error) { return w.StartDial(address) })

	var ep *ucp.Endpoint
	c := &call{name: "Accept", details: peer.name, needs: []*lifetime{&peer.lifetime}, passive: true}
	withResult(c, &ep, peer.listener.Accept, peer.listener.StartAccept)
	c.check = func(err error) {
		if err != nil {
			return
		}
		if ep == nil || p.accepted[ep] {
			p.failf("%v gave no endpoint, or one that had been accepted before", c)
		}
		p.accepted[ep] = true
	}
	p.begin(c)
}

// dialStream carries one buffer over a connection of its own, through package net's interfaces.
func (p *program) dialStream() {
	w, peer := p.pickWorkers()
	listener, data := p.listen(peer).Streams(), p.payload(min(p.size(), streamWindow))
	source, target := p.input(w.process, data), p.output(peer.process, len(data))

	client := &call{name: "DialStream", details: fmt.Sprintf("%v to %v: %v", w, peer, source), buffers: []*buffer{source}}
	client.needs = []*lifetime{&w.lifetime}
	client.block = func(ctx context.Context) error {
		conn, err := w.DialStream(ctx, "tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		err = withDeadline(ctx, conn.SetDeadline, func() error {
			_, err := conn.Write(source.data)
			return err
		})
		// Close takes no context. If the server has vanished while the stream's end waits for
		// RC's credit, it lasts until the next keepalive, and a stranded client must not.
		closed := make(chan error, 1)
		go func() { closed <- conn.Close() }()
		select {
		case closeErr := <-closed:
			return errors.Join(err, closeErr)
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}

	server := &call{name: "Listener.Streams", buffers: []*buffer{target}, passive: true}
	client.allowed = func(err error) bool {
		return p.allowWireupError(err) || server.limited && isAny(err, ucs.ErrPeerFailed, ucs.ErrUnreachable, ucs.ErrRejected)
	}
	client.stranded = func() bool { return p.pathsBroken || server.limited }
	p.begin(client)

	server.details = fmt.Sprintf("%v of #%d", target, client.began)
	server.block = func(ctx context.Context) error {
		defer listener.Close() //nolint:errcheck // the end of ctx may have closed it
		defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
		conn, err := listener.Accept()
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		return withDeadline(ctx, conn.SetDeadline, func() error {
			_, err := io.ReadFull(conn, target.data)
			return err
		})
	}
	// A client that fails has written a part at most.
	server.allowed = func(err error) bool {
		return (p.deadly || p.pathsBroken || client.limited) && isAny(err, io.EOF, io.ErrUnexpectedEOF, ucs.ErrPeerFailed)
	}
	server.check = func(err error) {
		if err == nil {
			p.checkResult(server.String(), data, target)
		}
	}
	p.begin(server)
}
