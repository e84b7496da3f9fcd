package main

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// session is a connection to one life of a server. It is safe from any goroutine.
type session struct {
	ep     *ucp.Endpoint
	remote *ucp.Remote
	plan   ucp.Plan // how a block travels
}

// block pairs a block of the server with blockSize bytes of ours. Data inside a
// [ucp.Memory] is fastest, since it needs no registering for each transfer.
type block struct {
	index int
	data  []byte
}

func dial(ctx context.Context, worker *ucp.Worker, address, token string) (_ *session, err error) {
	ep, err := worker.DialWith(ctx, address, ucp.DialOptions{Hello: []byte(token)})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = ep.Shutdown(ctx)
		}
	}()
	key := make([]byte, 64<<10) // no key is longer
	m, err := ep.RecvActive(ctx, keyID, nil, key)
	if err != nil {
		return nil, err
	}
	remote, err := ep.Import(ctx, key[:min(m.Length, len(key))])
	if err != nil {
		return nil, err
	}
	// Where there is no zero-copy path, this says so before any block is at stake.
	plan, err := remote.Explain(ucp.OpPut, make([]byte, blockSize))
	if err != nil {
		return nil, err
	}
	return &session{ep, remote, plan}, nil
}

// count returns how many blocks the server has.
func (s *session) count() int { return int(s.remote.Len() / blockSize) }

// write stores blocks, and then gives the server note, of up to 199 bytes. After an
// error the data is the caller's again, but any part of it may land.
func (s *session) write(ctx context.Context, blocks []block, note []byte) error {
	return s.transfer(ctx, s.ep.PutBatch, blocks, note)
}

// read is write the other way. The note tells the server that it may reuse the blocks.
func (s *session) read(ctx context.Context, blocks []block, note []byte) error {
	return s.transfer(ctx, s.ep.GetBatch, blocks, note)
}

func (s *session) transfer(ctx context.Context, move func(context.Context, ucp.Batch) error, blocks []block, note []byte) error {
	batch := ucp.Batch{Blocks: make([]ucp.Block, len(blocks)), Notice: &ucp.Notice{ID: noticeID, Header: note}}
	for i, b := range blocks {
		// ucp checks the range too, but its ErrAccess would pass for a lost server.
		if b.index < 0 || b.index >= s.count() || len(b.data) != blockSize {
			return fmt.Errorf("%w: block %d with %d bytes; the server has %d blocks of %d",
				ucs.ErrInvalid, b.index, len(b.data), s.count(), blockSize)
		}
		batch.Blocks[i] = ucp.Block{Remote: s.remote, Offset: uint64(b.index) * blockSize, Data: b.data}
	}
	return move(ctx, batch)
}
