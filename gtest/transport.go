package gtest

import (
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// Side is one end of the transport under test.
type Side struct {
	Transport uct.Transport
	// Name and Device pick the first resource that has them. Empty matches any.
	Name, Device string
	// Config holds the transport's settings, as [Env] makes them. No other variable
	// or ucx.conf is read.
	Config config.Options
}

// Pair is two sides that can reach each other. Each is opened by itself.
type Pair struct {
	// If B has no Transport, A's one interface is both sides.
	A, B Side
	// Lossy is set if a message may not arrive unless its sender makes progress.
	Lossy bool
	// Timeout bounds each wait, and a third of it is the peer timeout. It must
	// outlast any other time that the transport takes to give up on a peer. Zero
	// means 30 seconds.
	Timeout time.Duration
}

// SameHost pairs two openings of tr, with settings such as "UCX_SHM_RING_SIZE=64K".
func SameHost(tr uct.Transport, settings ...string) func(*testing.T) Pair {
	side := Side{Transport: tr, Config: Env(settings...)}
	return func(*testing.T) Pair { return Pair{A: side, B: side} }
}

// Loopback is [SameHost] for one interface that connects to itself.
func Loopback(tr uct.Transport, settings ...string) func(*testing.T) Pair {
	return func(*testing.T) Pair { return Pair{A: Side{Transport: tr, Config: Env(settings...)}} }
}

// Transport checks a transport against the contract of package uct:
//
//	gtest.Transport(t, gtest.SameHost(mine.New()))
//
// Each subtest gets a fresh pair, and is skipped if it is about a capability
// that the resource does not claim. Goroutines that a subtest leaves behind fail
// it, so no other test may run in parallel.
func Transport(t *testing.T, newPair func(t *testing.T) Pair) {
	t.Helper()
	for _, c := range []struct {
		name    string
		run     func(*fixture)
		applies func(*uct.Caps) bool
	}{
		{"Claims", checkClaims, always},
		{"Excluded", checkExcluded, always},
		{"Addresses", checkAddresses, always},
		{"EndpointAddresses", checkEndpointAddresses, paired},
		{"RefusedAccept", checkRefusedAccept, dialed},
		{"Messages", checkMessages, always},
		{"BackPressure", checkBackPressure, always},
		{"More", checkMore, always},
		{"ZeroCopySend", checkZeroCopySend, zeroCopySends},
		{"Split", checkSplit, always},
		{"Meter", checkMeter, always},
		{"SeveralEndpoints", checkSeveralEndpoints, always},
		{"FlushThenClose", checkFlushThenClose, always},
		{"CloseSilences", checkCloseSilences, always},
		{"PeerClose", checkPeerClose, always},
		{"InterfaceClose", checkInterfaceClose, always},
		{"WakeOnAccept", checkWakeOnAccept, dialed},
		{"WakeOnMessage", checkWakeOnMessage, always},
		{"WakeRace", checkWakeRace, always},
		{"WakeAfterBusy", checkWakeAfterBusy, always},
		{"WakeOnCompletion", checkWakeOnCompletion, always},
		{"Register", checkRegister, (*uct.Caps).HasRMA},
		{"Import", checkImport, (*uct.Caps).HasRMA},
		{"Gated", checkGated, (*uct.Caps).HasRMA},
		{"Revocation", checkRevocation, (*uct.Caps).HasRMA},
		{"Mapping", checkMapping, mapped},
		{"MappingEnds", checkMappingEnds, mapped},
		{"Put", checkPut, transfers},
		{"Get", checkGet, transfers},
		{"Post", checkPost, transfers},
		{"Pipeline", checkPipeline, transfers},
		{"CloseFreesBuffers", checkCloseFreesBuffers, transfers},
		{"BadBuffer", checkBadBuffer, faultSafeTransfers},
		{"BadRegion", checkBadRegion, faultSafeRMA},
		{"Atomics", checkAtomics, atomics},
		{"AtomicContention", checkAtomicContention, atomics},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, newPair(t))
			if !c.applies(&f.caps) {
				t.Skip("the resource does not claim this")
			}
			c.run(f)
		})
	}
}

func zeroCopySends(c *uct.Caps) bool { return c.ZeroCopySend }
func always(*uct.Caps) bool          { return true }
func paired(c *uct.Caps) bool        { return c.Paired }
func dialed(c *uct.Caps) bool        { return !c.Paired }
func mapped(c *uct.Caps) bool        { return c.Mapped }
func transfers(c *uct.Caps) bool     { return c.Transfer.Max > 0 }
func atomics(c *uct.Caps) bool       { return c.Atomic32|c.Atomic64 != 0 }

func faultSafeRMA(c *uct.Caps) bool       { return c.FaultSafe && c.HasRMA() }
func faultSafeTransfers(c *uct.Caps) bool { return c.FaultSafe && transfers(c) }
