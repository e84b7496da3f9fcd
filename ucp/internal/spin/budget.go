// Package spin decides how long a goroutine polls before it sleeps, and has the lock that
// such goroutines share.
package spin

import "time"

// Policy is ucp.SpinPolicy.
type Policy uint8

// The policies.
const (
	Auto Policy = iota
	Always
	Never
)

const (
	// sleepCost is about the CPU time that falling asleep and being woken takes.
	sleepCost = 6 * time.Microsecond
	// minSpin needs no credit. It is enough for the answer of a peer that is polling.
	minSpin = time.Microsecond
	// maxSpin is longer than a wake-up takes, or two sides that both sleep would never find
	// out that neither needs to.
	maxSpin = 100 * time.Microsecond
	// maxCredit carries a busy worker over some preemptions of its peer.
	maxCredit = 20 * maxSpin
	// bytesPerNanosecond is about what a socket costs, so a transfer may spin for that long.
	bytesPerNanosecond = 6

	// A worker without credit gets some on trial, after this many sleeps.
	firstTrial, lastTrial = 4, 256
	// So many quick sleeps in a row are a busy exchange, and not a short queue of requests.
	quickSleeps = 16
)

// Budget is a worker's account of spinning. A spin that finds work earns what a sleep would
// have cost, and every spin costs its time. So spinning takes no more CPU than sleeping would,
// apart from trials. Its user's lock guards it.
type Budget struct {
	// RoundTrip is the most that a busy exchange takes on the transport that last had work.
	// Over a slow one no answer comes within sleepCost. Spinning for it still pays if the
	// program does little else, which it does when spins end less than RoundTrip apart.
	RoundTrip time.Duration

	policy Policy
	credit time.Duration
	moved  int // bytes that have yet to be turned into credit
	// ended is when the last spin that read the clock came to an end.
	ended time.Duration
	// sleeps counts towards the next trial, which comes after trialAfter.
	sleeps, trialAfter int
	// quick counts the sleeps in a row that came less than RoundTrip apart.
	quick int

	// fed counts the spins in a row that found work right after a yield, of the kind feeder.
	fed    int
	feeder yieldKind
	yields [yieldKinds]yielding
}

// NewBudget returns a budget with a little credit.
func NewBudget(p Policy) Budget {
	b := Budget{policy: p, trialAfter: firstTrial}
	b.add(2 * maxSpin)
	return b
}

// Paying reports whether spinning has paid lately, so that more traffic is to be expected.
func (b *Budget) Paying() bool { return b.credit >= maxSpin/2 }

// Moving notes the size of a message or a transfer.
func (b *Budget) Moving(bytes int) { b.moved += bytes }

// Saved notes a sleep that was spared in next to no time, without a [Pacer].
func (b *Budget) Saved() { b.credit = min(b.credit+sleepCost, maxCredit) }

// SharesCore reports whether the peer seems to run only when we yield. Now and then it is
// false anyway: two sides on different cores that both yield would keep each other believing it.
func (b *Budget) SharesCore() bool { return b.fed > 4 && b.fed%32 != 0 }

func (b *Budget) add(amount time.Duration) {
	switch b.policy {
	case Auto:
		b.credit = min(max(b.credit+amount, 0), maxCredit)
	case Always:
		b.credit = maxCredit
	case Never:
	}
	if b.credit == maxCredit {
		b.trialAfter = firstTrial
	}
}

// allows reports whether a spin that has taken so long may go on.
func (b *Budget) allows(spun time.Duration) bool {
	b.add(time.Duration(b.moved / bytesPerNanosecond))
	b.moved = 0
	return b.policy == Always || b.policy == Auto && spun < min(max(b.credit, minSpin), maxSpin)
}

// succeeded follows a spin that has found work, at about the time now if that is not 0.
func (b *Budget) succeeded(spun, now time.Duration) {
	gain := sleepCost - spun
	if now != 0 {
		gain = max(gain, min(min(b.RoundTrip, maxSpin)-(now-b.ended), sleepCost))
		b.ended = now
	}
	b.add(gain)
}

// failed follows a spin that ends in a sleep.
func (b *Budget) failed(spun, now time.Duration) {
	period := now - b.ended
	b.ended, b.fed = now, 0
	b.add(-spun)
	if b.Paying() {
		return
	}
	b.sleeps++
	b.quick++
	if period >= min(b.RoundTrip, maxSpin) {
		b.quick = 0
	}
	if b.sleeps < b.trialAfter && b.quick < quickSleeps {
		return
	}
	b.sleeps, b.quick, b.trialAfter = 0, 0, min(2*b.trialAfter, lastTrial)
	if period < 3*maxSpin { // it may be only the wake-ups that make the traffic slow
		b.add(2 * maxSpin)
	} else {
		b.add(2 * sleepCost)
	}
}
