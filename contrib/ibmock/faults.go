package ibmock

import (
	"fmt"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// Faults are what happens to packets. UD shows them; RC hides all but the delay
// and a Loss of 1. [Fabric.Stats] counts the loss either way.
type Faults struct {
	// Loss, Duplicate and Reorder are each packet's chances, from 0 to 1.
	Loss, Duplicate, Reorder float64
	// Delay passes between posting a request and the device reading its buffers.
	Delay time.Duration
}

// change runs edit under the lock, and lets waiting QPs see the result.
func (f *Fabric) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
	f.wakeAll()
}

// SetFaults replaces the faults, for the packets that follow.
func (f *Fabric) SetFaults(faults Faults) { f.change(func() { f.faults = faults }) }

// Tap shows every packet to see, one at a time, until it is replaced or nil.
// The fabric stands still meanwhile, so see must not call it or its devices.
func (f *Fabric) Tap(see func(Packet)) { f.change(func() { f.tap = see }) }

// DropIf drops the packets that match picks, under the rules of [Fabric.Tap].
func (f *Fabric) DropIf(match func(Packet) bool) { f.change(func() { f.drop = match }) }

// Pause stops all devices until Resume. They still take requests.
func (f *Fabric) Pause() { f.change(func() { f.paused = true }) }

// Resume undoes Pause.
func (f *Fabric) Resume() {
	f.change(func() {
		f.paused = false
		f.busy.Store(true)
		f.signal()
	})
}

// Drain returns once every packet that can move now has moved. It does not wait
// for a delay, a retry, a receive buffer or Resume.
func (f *Fabric) Drain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wakeStarved()
	for f.busy.Load() {
		f.round()
	}
}

// Kill cuts the host off for good, with no event on either side. Its objects
// still have to be closed.
func (h *Host) Kill() { h.fabric.change(func() { h.dead = true }) }

// BlockSLs makes the fabric drop these service levels, and no others, to and from
// all of the host's ports.
func (h *Host) BlockSLs(sls ...int) error {
	if slices.ContainsFunc(sls, func(sl int) bool { return sl < 0 || sl >= serviceLevels }) {
		return fmt.Errorf("ibmock: block SLs %v: an SL is from 0 to 15: %w", sls, ucs.ErrInvalid)
	}
	h.fabric.change(func() {
		for _, a := range h.adapters {
			for _, p := range a.ports {
				p.desc.BlockedSLs, p.blocked = slices.Clone(sls), slMask(sls)
			}
		}
	})
	return nil
}
