// Package node puts a context and its workers together from the other packages, and takes
// them apart in the right order. Its functions are called without any lock.
package node

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucp/internal/asynclog"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/resources"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/ucs/log"
	"github.com/ucxgo/ucxgo/uct"
)

// Options are those of ucp.Options, with the settings loaded and the transports chosen.
type Options struct {
	settings.Program
	Sources    config.Options
	Transports []uct.Transport
	// Each of these may be nil.
	Logger *zap.Logger
	Slog   *slog.Logger
	Clock  ucs.Clock
	Job    *job.Job
}

// LoadConfig reads the settings of ucp, of logging and of the transports.
func (o *Options) LoadConfig() (*config.Config, error) {
	tables := []*config.Table{log.Settings(), settings.Table}
	for _, t := range o.Transports {
		tables = append(tables, t.Settings()...)
	}
	return config.Load(o.Sources, tables...)
}

func (o *Options) validate() error {
	if o.AllowCPeers && len(o.Secret) > 0 {
		return fmt.Errorf("%w: AllowCPeers would let anyone in without the Secret; set only one", ucs.ErrInvalid)
	}
	if o.Logger != nil && o.Slog != nil {
		return fmt.Errorf("%w: Options has both Logger and Slog; set only one", ucs.ErrInvalid)
	}
	if o.Job != nil && len(o.Job.Credentials.VNIs) > job.MaxVNIs {
		return fmt.Errorf("%w: Options.Job has more than %d VNIs", ucs.ErrInvalid, job.MaxVNIs)
	}
	return nil
}

// Context is a set of devices and settings, with its memory and workers.
type Context struct {
	core.Env
	logs     asynclog.Queue
	closeLog func() error
	history  wireup.History

	mu      sync.Mutex
	closed  bool
	workers map[*Worker]struct{}

	closeOnce sync.Once
	// leftPinned tells keepReachable whether Close has left memory pinned.
	leftPinned chan bool
}

// NewContext opens a context, unless no device is usable.
func NewContext(o *Options) (*Context, error) {
	c, err := openContext(o)
	if err == nil {
		err = c.Resources.Check(len(c.Resources.Usable), c.Resources.Dropped)
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}
	if err != nil {
		return nil, &ucs.OpError{Op: "new context", Err: mmap.Descriptors("open", err)}
	}
	return c, nil
}

func openContext(o *Options) (*Context, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	cfg, err := o.LoadConfig()
	if err != nil {
		return nil, err
	}
	c := &Context{closeLog: func() error { return nil }, workers: map[*Worker]struct{}{}, leftPinned: make(chan bool)}
	logger := o.Logger
	if o.Slog != nil {
		logger = asynclog.FromSlog(o.Slog.Handler())
	} else if logger == nil {
		logger, c.closeLog, err = log.New(cfg)
		if err != nil {
			return nil, err
		}
	}
	c.ContextID, c.Log, c.Clock = wire.RandomID(), c.logs.Wrap(logger), o.Clock
	if c.Clock == nil {
		c.Clock = ucs.SystemClock{}
	}
	c.Graces = grace.New(c.Clock)
	c.Settings = settings.New(o.Program, cfg, c.Log)
	c.Placement = resources.Place(c.readJob(o), cfg, c.Log)

	env := uct.Env{Config: cfg, Log: c.Log, Clock: c.Clock, PeerTimeout: c.Settings.PeerTimeout}
	c.Resources, err = resources.Open(o.Transports, env, c.Placement)
	if err != nil {
		return nil, errors.Join(err, c.closeLog())
	}
	c.Memory = mem.NewRegistry(mem.Config{
		ContextID: c.ContextID, Domains: c.Resources.Domains, DomainsOfC: c.Resources.DomainsOfC(),
		AtomicDomain: c.Resources.AtomicDomain, Timeout: c.Settings.PeerTimeout, Clock: c.Clock, Log: c.Log,
		Adapters: c.Resources.HasAdapter(), FirstAdapter: c.Resources.FirstAdapter(), Emulation: c.Settings.EmulationBan == "",
		WithholdKeys: o.WithholdKeys,
	})
	go c.keepReachable()
	return c, nil
}

func (c *Context) readJob(o *Options) *job.Job {
	if o.Job != nil {
		return o.Job
	}
	j, err := job.Read(job.Options{Environ: o.Sources.Environ})
	if err != nil {
		c.Log.Warn("going on without some facts of the job", zap.Error(err))
	}
	return j
}

// keepReachable holds the context while it may have memory pinned, as the runtime panics
// when it collects a Pinner that is in use. It finishes a Close that could not.
func (c *Context) keepReachable() {
	if !<-c.leftPinned {
		return
	}
	for c.Memory.Close() != nil {
		time.Sleep(time.Second)
	}
	if err := c.closeDevices(); err != nil {
		c.Log.Warn("closing devices", zap.Error(err))
	}
}

// Close closes the workers, then the memory, and then the devices.
func (c *Context) Close() (err error) {
	c.closeOnce.Do(func() {
		c.mu.Lock()
		c.closed = true
		workers := slices.Collect(maps.Keys(c.workers))
		c.mu.Unlock()
		for _, w := range workers {
			err = errors.Join(err, w.Close())
		}
		pinned := c.Memory.Close()
		c.leftPinned <- pinned != nil
		err = errors.Join(err, pinned)
		if pinned == nil {
			err = errors.Join(err, c.closeDevices())
		}
	})
	return err
}

func (c *Context) closeDevices() error {
	err := c.Resources.Close()
	c.logs.Flush()
	return errors.Join(err, c.closeLog())
}

// Inventory is ucp.Inventory.
type Inventory struct {
	Resources []uct.Resource
	Dropped   []uct.Dropped
	Usage     []uct.Usage
}

// Survey opens a context and a worker, reports what they use even if that is nothing, and
// closes them.
func Survey(o *Options) (Inventory, error) {
	c, err := openContext(o)
	if err != nil {
		return Inventory{}, &ucs.OpError{Op: "survey", Err: err}
	}
	w := c.openWorker(WorkerOptions{})
	inventory := Inventory{Resources: w.resources(), Dropped: w.Core.Dropped, Usage: c.Resources.Usage()}
	return inventory, errors.Join(w.Close(), c.Close())
}
