package main

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/ucxgo/ucxgo/ucp"
)

const serverBlocks = 256 << 20 / blockSize

// server offers blocks. Its program only hands out their key and takes notices.
type server struct {
	worker   *ucp.Worker
	blocks   *ucp.Memory
	listener *ucp.Listener
}

// newServer makes a server that lasts until node is closed.
func newServer(node *ucp.Context, worker *ucp.Worker, address string) (*server, error) {
	// Unlike a slice given to Register, an Alloc can be mapped by clients on this host.
	blocks, err := node.Alloc(serverBlocks*blockSize, ucp.RemoteRead|ucp.RemoteWrite)
	if err != nil {
		return nil, err
	}
	listener, err := worker.Listen(address)
	if err != nil {
		return nil, err
	}
	return &server{worker, blocks, listener}, nil
}

// serve runs until ctx ends. It calls landed with the note of each batch, once all
// of that batch has been written or read.
func (s *server) serve(ctx context.Context, landed func(note []byte)) error {
	life, end := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for life.Err() == nil {
			if ep, err := s.listener.Accept(life); err != nil {
				end(err)
			} else {
				running.Go(func() { s.attend(life, ep) })
			}
		}
	})
	for life.Err() == nil {
		if m, err := s.worker.RecvActive(life, noticeID, nil, nil); err != nil {
			end(err)
		} else {
			landed(m.Header)
			_ = m.Close() // a stray payload would be held for good
		}
	}
	end(nil)
	running.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(life)
}

// attend sends a client the key, and keeps its endpoint until either side leaves.
func (s *server) attend(ctx context.Context, ep *ucp.Endpoint) {
	defer func() { _ = ep.Close() }()
	clientCount.Add(1)
	key := s.blocks.Export()
	if _, err := ep.Stream().Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(key))), key...)); err != nil {
		return
	}
	select {
	case <-ep.Done():
	case <-ctx.Done():
	}
}
