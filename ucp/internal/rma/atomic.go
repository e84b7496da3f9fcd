package rma

import (
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/uct"
)

// Atomic is the request of an atomic operation, and its own [uct.Completion].
type Atomic struct {
	operation
	remote *Remote
	// args stays with the transport until the operation retires.
	args uct.Atomic
	// posted is set while a transport has the operation, and queried while the target's
	// software has.
	posted, queried bool
	completion      error
	lane            *core.Lane // that has it while posted
	counted         bool

	// loop is set from its first turn until its last try, if it is made of compare-swaps.
	loop *swapLoop
	swap uct.Atomic
}

// Result returns the word's old value, or 0 if the request has failed.
func (a *Atomic) Result() uint64 {
	if a.Err() != nil {
		return 0
	}
	return a.args.Old
}

// Post implements [core.Work].
func (a *Atomic) Post(budget *core.Budget) error {
	r := a.remote
	if err := a.mayUse(r, a.args.Size); err != nil && (a.loop == nil || !errors.Is(err, errRemoteClosed)) {
		return err
	}
	choice, err := r.chooseAtomic(&a.args, a.args.Address-r.base) // the lanes may have changed while it waited
	if err != nil {
		return err
	}
	if a.loop != nil && choice.Protocol != proto.AtomicLoop { // a repair has taken its adapter away
		a.leaveLoop()
		a.counted = true
	}
	switch choice.Protocol {
	case proto.Emulated:
		a.emulated = true
		a.endpoint.core.Watch()
		err = a.emulate()
	case proto.Mapped:
		err = a.applyMapped(r.mappingOn(choice.Lanes[0]))
	case proto.AtomicLoop:
		return a.postSwap(a.endpoint.core.Lanes()[choice.Lanes[0]], budget)
	default:
		err = a.postNative(a.endpoint.core.Lanes()[choice.Lanes[0]], &a.args)
	}
	if err == nil && a.loop != nil { // it began on lanes that have been replaced
		a.leaveLoop()
	}
	if err == nil && !a.counted {
		a.counted = true
		a.endpoint.firstLane(choice).RMATraffic().ByProtocol[trafficOfAtomic(choice)].Count(a.args.Size)
	}
	return err
}

func (a *Atomic) applyMapped(m *uct.Mapping) error {
	if m.Valid() {
		err := applyAtomic(m, a.args.Address-a.remote.base, &a.args)
		if intact(m) {
			return err
		}
	}
	return a.remote.lost()
}

func (a *Atomic) postNative(l *core.Lane, args *uct.Atomic) error {
	args.Key = a.remote.paths[l.Index()].key
	done, err := l.Atomic(args, (*atomicCompletion)(a))
	if err != nil {
		return err
	}
	a.endpoint.noteAtomic(l)
	if !done {
		a.posted, a.lane = true, l
		a.remote.users++
	}
	return nil
}

// Posted implements [core.Work].
func (a *Atomic) Posted(err error) {
	a.Fail(err)
	a.step()
}

// atomicCompletion is an Atomic as its transport sees it.
type atomicCompletion Atomic

// Complete implements [uct.Completion].
func (c *atomicCompletion) Complete(err error) {
	c.completion = err
	c.endpoint.worker.core.Defer(c)
}

// Run implements [core.Task].
func (c *atomicCompletion) Run() {
	a := (*Atomic)(c)
	err := a.completion
	if err != nil {
		err = a.remote.verdict(a.lane, false, err)
		if errors.Is(err, errLost) {
			a.lose(false)
			return
		}
	}
	a.forget()
	a.Posted(err)
}

func (*Atomic) stop() {}

func (a *Atomic) forget() {
	if a.posted {
		a.remote.releaseKey()
	}
	a.posted, a.queried = false, false
}

func (a *Atomic) step() {
	if a.loop != nil && !a.posted && !a.entry.Listed() {
		a.stepLoop()
	}
	a.settle(a.posted || a.queried)
}

// Recycle implements [core.Operation].
func (a *Atomic) Recycle() {
	a.remote, a.args.Key, a.completion, a.lane, a.counted = nil, nil, nil, nil, false
	a.endpoint.worker.atomics.Put(a)
}
