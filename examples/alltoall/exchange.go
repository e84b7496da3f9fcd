package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

// exchange is the all-to-all. In step s each rank sends to the one s places above
// it, and hears from the one s places below. A block's tag is its sender's rank.
func (t *team) exchange(ctx context.Context, block int) error {
	size := len(t.peers)
	out, in, want := make([]byte, block), make([]byte, block), make([]byte, block)
	for step := 1; step < size; step++ {
		to, from := (t.rank+step)%size, (t.rank-step+size)%size
		// The receive comes first, because a large send waits for its match.
		arrival, err := t.worker.StartRecvTag(uint64(from), ucp.ExactMask, in)
		if err != nil {
			return err
		}
		if err := t.peers[to].SendTag(ctx, uint64(t.rank), fill(out, t.rank, to)); err != nil {
			return err
		}
		info, err := arrival.Wait(ctx)
		if err != nil {
			return fmt.Errorf("waiting for rank %d: %w", from, err)
		}
		if !bytes.Equal(in[:info.Length], fill(want, from, t.rank)) {
			return fmt.Errorf("the block from rank %d is wrong", from)
		}
	}
	return nil
}

// fill writes a pattern that differs for each sender and receiver.
func fill(block []byte, from, to int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(from)<<32|uint64(to))
	_, _ = rand.NewChaCha8(seed).Read(block) // never fails
	return block
}

// finish is a barrier at which rank 0 prints the summary. After it no rank needs
// another, so they may exit in any order.
func (t *team) finish(ctx context.Context, block int, stdout io.Writer) error {
	blocks := map[string]int{} // by transport
	for _, ep := range t.others() {
		plan, err := ep.ExplainSend(nil)
		if err != nil {
			return err
		}
		transport, _, _ := strings.Cut(plan.Lanes[0], "/")
		blocks[transport]++
	}
	if t.rank != 0 {
		if err := send(ctx, t.peers[0], idReport, blocks); err != nil {
			return err
		}
		_, err := t.worker.RecvActive(ctx, idDone, nil, nil)
		return err
	}

	for range t.peers[1:] {
		report, _, err := receive[map[string]int](ctx, t.worker, idReport)
		if err != nil {
			return err
		}
		for transport, n := range report {
			blocks[transport] += n
		}
	}
	for _, ep := range t.peers[1:] {
		if err := ep.SendActive(ctx, idDone, nil, nil); err != nil {
			return err
		}
	}
	summary := []string{fmt.Sprintf("%d ranks verified all blocks of %d bytes", len(t.peers), block)}
	for _, transport := range slices.Sorted(maps.Keys(blocks)) {
		escaped := strings.Trim(fmt.Sprintf("%.40q", transport), `"`) // other ranks chose the names
		summary = append(summary, fmt.Sprintf("%d over %s", blocks[transport], escaped))
	}
	_, err := fmt.Fprintln(stdout, strings.Join(summary, ", "))
	return err
}

// leave follows finish. A peer that has exited cannot repeat a lost
// acknowledgement, so the wait for one is short and its end is no error.
func (t *team) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var closing sync.WaitGroup
	for _, ep := range t.others() {
		closing.Go(func() { _ = ep.Shutdown(ctx) })
	}
	closing.Wait()
}

func (t *team) others() []*ucp.Endpoint { return slices.Concat(t.peers[:t.rank], t.peers[t.rank+1:]) }
