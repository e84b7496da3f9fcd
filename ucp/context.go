package ucp

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucp/internal/asynclog"
	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/spans"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/ucs/log"
	"github.com/ucxgo/ucxgo/uct"
)

// Context is a set of devices and settings, and the memory registered with
// them. Contexts in one process share nothing.
type Context struct {
	id           uint64
	config       *config.Config
	log          *zap.Logger
	logs         asynclog.Queue
	closeLog     func() error
	graces       *grace.Budgets
	clock        ucs.Clock
	peerTimeout  time.Duration
	window       quota // of each endpoint
	secret       []byte
	allowC       bool
	emulationBan string // empty if emulation is allowed
	job          placement

	resources    []uct.Resource
	dropped      []uct.Dropped
	opened       []uct.Domain // all that the transports gave us
	domains      []uct.Domain // those that memory is registered with
	atomicDomain uint8
	quarantine   mmap.Quarantine
	temporaries  atomic.Int64 // the sum of the workers'
	copies       copies

	// mu is held for reading while a peer's emulated operation touches a region,
	// so that taking it revokes one. It is taken after a worker's lock.
	mu        sync.RWMutex
	closed    bool
	workers   map[*Worker]struct{}
	memories  map[*Memory]struct{} // all that are pinned, revoked or not
	byAddress spans.Index[*Memory] // the live ones
	byBase    spans.Index[*Memory]

	closeOnce sync.Once
	// stuck tells keep whether Close has left memory pinned.
	stuck chan bool
}

// NewContext reads the settings and opens the devices. One that fails is
// dropped; it is an error only if nothing is left.
func NewContext(o Options) (*Context, error) {
	c, err := openContext(&o)
	if err == nil {
		if err = c.checkOpened(len(c.resources), c.dropped); err != nil {
			err = errors.Join(err, c.Close())
		}
	}
	if err != nil {
		return nil, &ucs.OpError{Op: "new context", Err: mmap.Descriptors("open", err)}
	}
	return c, nil
}

func openContext(o *Options) (*Context, error) {
	if o.AllowCPeers && len(o.Secret) > 0 {
		return nil, fmt.Errorf("%w: AllowCPeers would let anyone in without the Secret; set only one", ucs.ErrInvalid)
	}
	if o.Job != nil && len(o.Job.Credentials.VNIs) > job.MaxVNIs {
		return nil, fmt.Errorf("%w: Options.Job has more than %d VNIs", ucs.ErrInvalid, job.MaxVNIs)
	}
	cfg, err := LoadConfig(*o)
	if err != nil {
		return nil, err
	}
	c := &Context{
		id: randomID(), config: cfg, log: o.Logger, closeLog: func() error { return nil }, clock: o.Clock,
		peerTimeout: peerTimeoutKey.Get(cfg), secret: slices.Clone(o.Secret), allowC: o.AllowCPeers,
		window:  quotaOf(int(unexpectedKey.Get(cfg))),
		workers: map[*Worker]struct{}{}, memories: map[*Memory]struct{}{}, stuck: make(chan bool),
	}
	if c.log == nil {
		if c.log, c.closeLog, err = log.New(cfg); err != nil {
			return nil, err
		}
	}
	if c.clock == nil {
		c.clock = ucs.SystemClock{}
	}
	c.log, c.graces = c.logs.Wrap(c.log), grace.New(c.clock)
	for _, warning := range cfg.Warnings() {
		c.log.Warn(warning)
	}
	if ignored := cfg.Ignored(); len(ignored) > 0 {
		c.log.Info("UCX settings that have no effect here", zap.Strings("names", ignored))
	}
	c.emulationBan = emulationBan(o, cfg, c.log)
	c.job = newPlacement(o, cfg, c.log)
	if err := c.openTransports(o.transports()); err != nil {
		return nil, errors.Join(err, c.closeLog())
	}
	c.chooseAtomicDomain()
	go c.keep()
	return c, nil
}

// keep holds the context reachable while it may have memory pinned: the runtime
// panics when it collects a Pinner that is in use.
func (c *Context) keep() {
	if !<-c.stuck {
		return
	}
	for c.closeMemories() != nil {
		time.Sleep(time.Second)
	}
	if err := c.release(); err != nil {
		c.log.Warn("closing devices", zap.Error(err))
	}
}

// Close closes the context's workers and memory, and then its devices. If some
// memory cannot be revoked, the error says so, and the rest follows once it can.
func (c *Context) Close() (err error) {
	c.closeOnce.Do(func() {
		c.mu.Lock()
		c.closed = true
		workers := slices.Collect(maps.Keys(c.workers))
		c.mu.Unlock()

		for _, w := range workers {
			err = errors.Join(err, w.Close())
		}
		pinned := c.closeMemories()
		c.stuck <- pinned != nil
		if err = errors.Join(err, pinned); pinned == nil {
			err = errors.Join(err, c.release())
		}
	})
	return err
}

func (c *Context) closeMemories() (err error) {
	c.mu.RLock()
	memories := slices.Collect(maps.Keys(c.memories))
	c.mu.RUnlock()
	for _, m := range memories {
		err = errors.Join(err, m.Close())
	}
	return err
}

func (c *Context) release() (err error) {
	for _, d := range c.opened {
		err = errors.Join(err, d.Close())
	}
	c.logs.Flush()
	return errors.Join(err, c.closeLog())
}

// randomID is never 0, which means "none" on the wire.
func randomID() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return max(binary.LittleEndian.Uint64(b[:]), 1)
}
