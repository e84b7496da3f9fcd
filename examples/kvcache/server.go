package main

import (
	"context"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/ucxgo/ucxgo/ucp"
)

const serverBlocks = 256 << 20 / blockSize

// server gives each client the key of its tenant's blocks, and takes its notices.
type server struct{ listener *ucp.Listener }

// newServer makes a server that lasts until the worker is closed.
func newServer(worker *ucp.Worker, address string, all tenants) (*server, error) {
	listener, err := worker.ListenWith(address, ucp.ListenOptions{Admit: all.admit})
	if err != nil {
		return nil, err
	}
	if at, isFile := listener.Addr().(*net.UnixAddr); isFile && at.Name[0] != '@' {
		err = os.Chmod(at.Name, 0o666) // other pods run as other users
	}
	return &server{listener}, err
}

// serve runs until ctx ends, and then drains. It calls landed with the note of each batch,
// once all of that batch has been written or read.
func (s *server) serve(ctx context.Context, landed func(t *tenant, note []byte)) error {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		ep, err := s.listener.Accept(ctx)
		if ctx.Err() != nil && err != nil {
			return s.listener.Close()
		} else if err != nil {
			return err
		}
		running.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = ep.Close() })()
			attend(ep, landed)
			_ = ep.Close() // the library logs how it has ended
			ep.DiscardUnread()
		})
	}
}

// attend needs no context. Once either side has closed the endpoint, its receives give the
// notices that have arrived, and then its error.
func attend(ep *ucp.Endpoint, landed func(*tenant, []byte)) {
	ctx, t := context.Background(), ep.Value().(*tenant)
	log := slog.With("tenant", t.name, "peer", ep.Info().Peer)
	log.Info("client joined")
	clientCount.Add(1)
	if err := ep.SendActive(ctx, keyID, nil, t.blocks.Export()); err != nil {
		return
	}
	for {
		m, err := ep.RecvAnyActive(ctx, nil, nil)
		if err != nil {
			return
		}
		if m.Tag != noticeID || m.Length > 0 {
			log.Warn("dropping a client that has sent something other than a notice")
			_ = m.Close()
			return
		}
		landed(t, m.Header)
	}
}
