package peertest_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

var (
	seeds    = flag.Int("seeds", 1, "how many times its usual number of scripts a garbage test runs")
	fuzzPath = flag.String("path", "", "the one path that the fuzz target takes, such as c_tcp")
)

// tally counts what scripts have done, to show that they do something.
type tally struct {
	peers, messages int
	survived        int // messages after which a wired endpoint still worked
	dropped         int // wired endpoints that the worker ended
}

// play runs a script against a new worker. Whenever the worker drops the peer,
// another takes over. A bystander's operations are in flight all the while.
func (p *path) play(t *testing.T, script []step, count *tally) {
	r := newRig(t, p.network)
	bystander := newLoad(pick(script[0].choice, p.complete...)(r)).startAll()
	requireUntouched := bystander.freeze()
	others := slices.Concat(bystander.live, bystander.stale, []uint64{bystander.epID})
	var loads []*load
	for len(script) > 0 {
		connect := pick(script[0].flow>>3, p.complete...)
		if script[0].flow >= often {
			connect = pick(script[0].flow>>3, p.partial...)
		}
		f := &forger{load: newLoad(connect(r)).startAll()}
		// C may speak on any connection, so on one that is not yet tied to an endpoint
		// a true id is the proof of who is speaking.
		if f.wiredUp || p.name == "c_listener" || !p.c {
			f.others = others
		}
		script = f.play(script, count)
		f.abandon()
		requireUntouched()
		loads, others = append(loads, f.load), append(others, pick(f.choice, f.live...))
	}
	bystander.finishAll()
	require.NoError(t, bystander.ep.Close())
	for _, l := range loads {
		l.requireBuffersKept()
	}
	r.checkAndClose()
}

// play takes steps until the peer is dropped or held back, and returns the rest.
func (f *forger) play(script []step, count *tally) []step {
	const stepsInWireup = 4
	count.peers++
	for n, s := range script {
		f.step = s
		heldBack := f.act(count)
		last := heldBack || n == len(script)-1 || !f.wiredUp && n == stepsInWireup-1
		switch {
		case !last && (s.flow&1 != 0 || !f.wiredUp):
		case heldBack || !f.wiredUp: // there is no telling whether the worker will read on
			f.ping(10 * time.Millisecond)
			return script[n+1:]
		case f.ping(patience):
			count.survived++
			f.learn()
		default:
			require.Error(f.t, f.ep.Err(), "the worker neither reads the peer nor drops it")
			count.dropped++
			return script[n+1:]
		}
	}
	return nil
}

// act takes one step, and reports whether the worker may now stop reading the peer.
func (f *forger) act(count *tally) (heldBack bool) {
	a := pick(f.kind, actions...)
	if !f.wiredUp && f.kind >= often {
		a = action{id: wire.IDWireup, forge: (*forger).wireup}
	}
	if a.program != nil {
		f.t.Logf("the program acts: %v", f.step)
		a.program(f)
		return false
	}
	id, message := f.spoil(a.id, a.forge(f, a.id))
	f.t.Logf("peer %d, wired up %v: type %d, %d bytes: %x", count.peers, f.wiredUp, id, len(message), message[:min(len(message), 48)])
	count.messages++
	f.sendUnlessDropped(id, message)
	eager, _ := wire.ParseEager(id, message)
	return f.c != nil && eager.Length > 1<<20
}

func (p *path) randomScript(seed, steps int) []byte {
	random, script := rand.New(rand.NewPCG(uint64(seed), uint64(wire.NameChecksum(p.name)))), []byte(nil)
	for range steps {
		script = le.AppendUint64(script, random.Uint64())
	}
	return script
}

func TestGarbageCostsOnlyItsSender(t *testing.T) {
	const scripts, steps = 2, 60
	onPaths(t, paths, func(t *testing.T, p *path) {
		var count tally
		for seed := range scripts * *seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				p.play(t, parseScript(p.randomScript(seed, steps)), &count)
			})
		}
		t.Logf("%+v", count)
		if count.messages > steps { // else -run has picked one script
			require.Positive(t, count.survived)
			require.Positive(t, count.dropped)
		}
	})
}

// A script cannot make the proofs of a ucxgo wireup, so here a real worker makes them,
// and one of its messages is damaged on arrival.
func TestADamagedWireupCostsOnlyItsSender(t *testing.T) {
	const wireups, messages = 24, 3 // to each side
	between := slices.DeleteFunc(slices.Clone(paths), func(p path) bool { return p.c || p.tls == "self" })
	onPaths(t, between, func(t *testing.T, p *path) {
		p.tapped = true
		for seed := range *seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				r := newRig(t, p.network)
				bystander, other := newLoad(p.complete[0](r)).startAll(), r.newNode(r.newTransports())
				requireUntouched := bystander.freeze()
				var started []ucp.Future[*ucp.Endpoint]
				for i, s := range parseScript(p.randomScript(seed, wireups)) {
					spared, damaged := i/2%messages, make(chan struct{})
					_, connecting := r.startWireup(r.ownTap, i%2 == 0, other, math.MaxInt, func(id uint8, data []byte) (uint8, []byte) {
						if spared--; spared != -1 {
							return id, data
						}
						defer close(damaged)
						return s.damageWireup(id, slices.Clone(data), bystander.epID)
					})
					await(t, damaged, "a message to damage")
					requireUntouched()
					started = append(started, connecting)
				}
				failed := slices.DeleteFunc(started, func(f ucp.Future[*ucp.Endpoint]) bool { return !r.giveUpConnect(f) })
				require.NotEmpty(t, failed, "the damage has had no effect")
				bystander.finishAll()
				require.NoError(t, bystander.ep.Close())
				r.checkAndClose()
			})
		}
	})
}

// damageWireup may damage an address. A ucxgo worker takes from a wireup only those of
// queue pairs, which here lead nowhere but into the mock.
func (s step) damageWireup(id uint8, b []byte, otherEndpoint uint64) (uint8, []byte) {
	at := (int(s.offset)<<8 | int(s.choice)) % len(b)
	switch s.damage % 8 {
	case 0:
		return id, b[:at]
	case 1:
		return s.kind % (uct.MaxMessageID + 1), b
	case 2:
		return wire.IDControl, (&wire.Control{Kind: wire.Join, Endpoint: otherEndpoint, Lane: s.name & 1}).Append(nil)
	case 3, 4:
		copy(b[at:], words(pick[uint64](s.length, 0, 1<<31, math.MaxInt64, math.MaxUint64, otherEndpoint)))
	default:
		b[at] ^= 1 << (s.flow % 8)
	}
	return id, b
}

func FuzzLiveWorker(f *testing.F) {
	const maxSteps = 24
	pinned := slices.IndexFunc(paths, func(p path) bool { return p.name == *fuzzPath })
	require.True(f, pinned >= 0 || *fuzzPath == "", "there is no path %q", *fuzzPath)
	for i, p := range paths {
		f.Add(byte(i), p.randomScript(-1, 8))
	}
	f.Fuzz(func(t *testing.T, index byte, script []byte) {
		if pinned >= 0 {
			index = byte(pinned)
		}
		if steps := parseScript(script); len(steps) > 0 {
			p := pick(index, paths...)
			p.play(t, steps[:min(len(steps), maxSteps)], new(tally))
		}
	})
}
