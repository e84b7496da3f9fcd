package ucp

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
)

func shmWorker(t *testing.T) *Worker {
	c, err := NewContext(Options{
		Config: config.Options{Environ: []string{}, Files: []string{}}, Transports: []uct.Transport{sm.Shm()},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	w, err := c.NewWorker(WorkerOptions{})
	require.NoError(t, err)
	return w
}

func TestUnansweredImportsOfMessagesAreBounded(t *testing.T) {
	w, peer := shmWorker(t), shmWorker(t)
	e, err := w.Connect(t.Context(), peer.Address())
	require.NoError(t, err)
	mem, err := peer.context.Alloc(8, RemoteRead)
	require.NoError(t, err)
	key, err := wire.ParseKey(mem.Export())
	require.NoError(t, err)

	w.mu.Lock() // so that no answer gets in
	defer w.unlock()
	e.mailbox()
	for range 10 * maxCachedRegions {
		key.Base++
		require.Nil(t, e.peerRegion(key.Encode()))
	}
	require.Len(t, e.remotes, maxCachedRegions)
}

type silentConn struct{ uct.Endpoint }

func (silentConn) Close() error { return nil }

func TestStrangersAreBounded(t *testing.T) {
	w, local := shmWorker(t), &wireup.Local{Resource: &uct.Resource{}}
	w.mu.Lock()
	defer w.unlock()
	for range 2 { // those that leave make room
		for range maxStrangers {
			require.NotNil(t, w.accept(local, silentConn{}))
		}
		require.Nil(t, w.accept(local, silentConn{}))
		for _, e := range w.endpoints {
			e.fail(errGoodbye)
		}
		w.tidy()
	}
}

func TestAnUnfinishedMessageGivesCNoEndlessRoom(t *testing.T) {
	w := shmWorker(t)
	e, err := w.Connect(t.Context(), shmWorker(t).Address())
	require.NoError(t, err)
	w.mu.Lock()
	defer w.unlock()
	e.foreign = true
	defer func() { e.foreign = false }()

	data := make([]byte, 64<<10)
	e.receive(wire.IDTagFirst, wire.AppendTagFirst(nil, 1, 1<<40, 1))
	const elsewhere = maxOverrun - 1<<20 // spares the test that memory
	e.mail.stored += elsewhere
	held, limit := elsewhere, w.context.window.bytes+maxOverrun
	for message := uint64(2); e.err == nil && held <= limit; message++ {
		e.receive(wire.IDTagFirst, append(wire.AppendTagFirst(nil, 1, 1<<40, message), data[:100]...))
		e.receive(wire.IDTagMore, append(wire.Part{Of: message, Offset: 100}.Append(nil), data[100:]...))
		held += len(data)
	}
	require.Greater(t, held, limit)
	require.ErrorContains(t, e.err, "UCX_MAX_UNEXPECTED")
	e.foreign = false
	w.tidy()
	require.Equal(t, elsewhere, e.mail.stored)
}
