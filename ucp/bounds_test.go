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
