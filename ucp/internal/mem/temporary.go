package mem

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Temporary is a piece of a leased buffer that is registered for one transfer. Nothing in
// this file needs a worker's lock.
type Temporary struct {
	Key      uct.Registration
	registry *Registry
	pinner   runtime.Pinner
}

// temporaries counts those of a context, which share its locked memory.
type temporaries struct {
	open   atomic.Int64 // with those that are being registered
	closed atomic.Uint64
}

// The ways in which [Registry.RegisterTemporary] meets the limit on locked memory.
var (
	ErrLockedMemoryInUse = errors.New("other transfers hold the locked memory")
	ErrTooLarge          = errors.New("a smaller piece may fit into the locked memory")
)

// RegisterTemporary registers buf with one domain, for local access.
func (g *Registry) RegisterTemporary(d uct.Domain, buf []byte) (*Temporary, error) {
	t := &Temporary{registry: g}
	t.pinner.Pin(&buf[0])
	mark := g.TemporariesMark()
	g.temporaries.open.Add(1)
	var err error
	t.Key, err = d.Register(uct.Region{Data: buf, Base: g.randomBase(buf)})
	if err == nil {
		return t, nil
	}
	t.pinner.Unpin()
	others := g.temporaries.open.Add(-1)
	switch {
	case !errors.Is(err, ucs.ErrLimit):
	case others > 0 || mark != g.TemporariesMark():
		err = ErrLockedMemoryInUse
	case len(buf) > os.Getpagesize():
		err = ErrTooLarge
	}
	return nil, cause.Arrange(err)
}

// TemporariesMark returns a mark for [Registry.FreedSince].
func (g *Registry) TemporariesMark() uint64 { return g.temporaries.closed.Load() }

// FreedSince reports whether it is worth trying again after [ErrLockedMemoryInUse], for an
// attempt that began after the mark was taken.
func (g *Registry) FreedSince(mark uint64) bool {
	return g.TemporariesMark() != mark || g.temporaries.open.Load() == 0
}

// Close ends the registration. No transport may still use it.
func (t *Temporary) Close() {
	g := t.registry
	if err := t.Key.Close(g.Timeout); err != nil {
		g.Log.Warn("releasing a local buffer", zap.Error(err))
	}
	t.pinner.Unpin()
	g.temporaries.closed.Add(1)
	g.temporaries.open.Add(-1)
}
