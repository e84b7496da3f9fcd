package rma

import (
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/uct"
)

// An atomic that a transport lacks is built from its 64-bit compare-swap: guess the aligned
// 8 bytes, try to replace them, and take what they held as the next guess. The request stays
// in its endpoint's sequence throughout, so fences and flushes wait for the last try.

// swapLoop runs such atomics one at a time, for the words that hash to it. Side by side, all
// but one of those on a word would fail each round.
type swapLoop struct {
	running *Atomic
	waiting list.List[core.Work]
	// The word at address held value when it was last seen.
	address, value uint64
}

// swapLoopBits gives an endpoint as many loops as adapters usually allow atomics in flight.
const swapLoopBits = 4

func (e *Endpoint) swapLoopFor(address uint64) *swapLoop {
	if e.swapLoops == nil {
		e.swapLoops = new([1 << swapLoopBits]swapLoop)
	}
	const spread = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio
	return &e.swapLoops[address/8*spread>>(64-swapLoopBits)]
}

// reachesWholeWord reports whether the aligned 8 bytes around an offset can be swapped.
func (r *Remote) reachesWholeWord(offset uint64) bool {
	start := (r.base+offset)&^7 - r.base
	return start <= offset && (r.key.Padded || r.length-start >= 8)
}

// place returns where a's word lies in its aligned 8 bytes, which are little-endian.
func (a *Atomic) place() (shift, mask uint64) {
	shift = a.args.Address % 8 * 8
	return shift, ^uint64(0) >> (64 - 8*a.args.Size) << shift
}

// applyTo returns a's result if its aligned 8 bytes hold whole, and what they are to hold then.
func (a *Atomic) applyTo(whole uint64) (old, next uint64) {
	shift, mask := a.place()
	old = whole & mask >> shift
	return old, whole&^mask | word.Next(a.args.Op, old, a.args.Operand, a.args.Compare)<<shift&mask
}

// postSwap makes a's next try, if it is a's turn.
func (a *Atomic) postSwap(l *core.Lane, budget *core.Budget) error {
	address := a.args.Address &^ 7
	if a.loop == nil {
		a.loop = a.endpoint.swapLoopFor(address)
		a.remote.users++ // closing the import does not stop it halfway
		l.RMATraffic().ByProtocol[stats.Atomic].Count(a.args.Size)
	}
	loop := a.loop
	if loop.running != nil && loop.running != a {
		return nil
	}
	loop.running = a
	if budget.Spent() {
		return uct.ErrBusy
	}
	budget.Charge(0)
	if loop.address != address {
		loop.address, loop.value = address, 0
	}
	guess := loop.value
	if a.args.Op == uct.AtomicCompareSwap {
		shift, mask := a.place()
		guess = guess&^mask | a.args.Compare<<shift
	}
	_, next := a.applyTo(guess)
	a.swap = CompareSwap(8, address, guess, next)
	a.swap.Flags = a.args.Flags
	return a.postNative(l, &a.swap)
}

// stepLoop is called while a is in no queue, and no transport has it.
func (a *Atomic) stepLoop() {
	loop := a.loop
	if a.Err() != nil {
		a.leaveLoop()
		return
	}
	if loop.running != a {
		loop.waiting.Push(&a.entry, a)
		return
	}
	held := a.swap.Old
	a.args.Old, loop.value = a.applyTo(held)
	// A try that has failed has still read the word, which is enough if a would not change it.
	if held == a.swap.Compare || held == loop.value {
		a.leaveLoop()
		return
	}
	loop.value = held
	a.endpoint.native.Push(&a.entry, a)
}

func (a *Atomic) leaveLoop() {
	loop := a.loop
	a.loop, a.swap.Key = nil, nil
	a.remote.releaseKey()
	if loop.running != a {
		return
	}
	loop.running, _ = loop.waiting.Front().(*Atomic)
	if next := loop.running; next != nil {
		loop.waiting.Pop()
		a.endpoint.native.Push(&next.entry, next)
	}
}
