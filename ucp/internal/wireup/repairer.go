package wireup

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
	"unique"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// repairer is the [core.Repairer] of an endpoint. An attempt is an ordinary wireup, for a hidden
// endpoint, whose Hello names this one and whose token comes from the first admission. It ends
// otherwise:
//
//	quiesce          Ack ->       with a generation
//	                              quiesce, close the old lanes
//	                 <- Resume    with the count of messages received
//	close the old lanes
//	                 Resume ->
//
// Both sides may make attempts at once. The higher generation wins, and among equals that of
// the endpoint's first initiator.
type repairer struct {
	worker   *Worker
	endpoint *core.Endpoint
	role     Role // in the first wireup
	token    wire.Token
	address  unique.Handle[string] // the peer's, which its other endpoints share

	// generation is the highest in an Ack that we have sent or accepted.
	generation uint64
	// attempt is the hidden endpoint, until its lanes are adopted or it has failed.
	attempt *core.Endpoint
	stage   repairStage
	// doubt is why the lanes that still work are in question. It is 0 in a search for better ones.
	doubt core.Doubt
	pace  pace

	// best is the best that the endpoint has had. While it has less, retry is running.
	best  grade
	retry ucs.Timer
	pause time.Duration
	// rechecks is how many more times retry runs even so, for lanes that the first wireup left out.
	rechecks int
}

type repairStage uint8

const (
	noAttempt repairStage = iota
	searching             // our attempt has yet to send its Ack
	offered               // it waits for the peer's Resume
	accepted              // the peer's attempt waits for our lanes to quiesce
	adopted               // we have its lanes, and wait for the peer's Resume
)

// pace bounds a repair and its attempts. It counts ticks of real time, as an adapter's retries
// do, so that a time when this process did not run is not held against the peer.
type pace struct {
	timer   *time.Timer
	running bool
	// repairing is set once the ticks are those of a repair, and no longer of a search before it.
	repairing bool
	// The repair is given up when ticks reaches limit, and an attempt begins anew at restartAt.
	ticks, limit int32
	restartAt    int32
	allowance    int32 // the ticks of the next attempt
}

const (
	minRepairTick, maxRepairTick = 25 * time.Millisecond, 250 * time.Millisecond
	// searchTicks is the limit while no path has answered, if the old one has fallen silent. Its
	// transport has waited for the peer timeout already.
	searchTicks = 5
	// firstAllowance is enough for a search among dead paths. It doubles with each attempt.
	firstAllowance = 3
	// maxRechecks take about twice the peer timeout. That outlasts the retries with which dead
	// peers can keep an adapter's send requests from a new lane.
	maxRechecks = 5
)

func newRepairer(w *Worker, e *core.Endpoint, a *Admission, role Role, address []byte) *repairer {
	r := &repairer{worker: w, endpoint: e, role: role, address: unique.Make(string(address)), best: reachOf(e).grade}
	key := a.Prove(repairKey, 0)
	copy(r.token[:], key[:])
	return r
}

// repairerOf returns the repairer of the endpoint that a Hello names, or nil.
func (w *Worker) repairerOf(id uint64) *repairer {
	if e := w.core.Endpoint(id); e != nil && e.MayRepair() {
		return e.Repairer().(*repairer)
	}
	return nil
}

func (r *repairer) tick() time.Duration {
	return min(max(r.worker.core.Settings.PeerTimeout/(searchTicks+1), minRepairTick), maxRepairTick)
}

// beginPace starts the count, unless it is running.
func (r *repairer) beginPace() {
	p := &r.pace
	if p.running {
		return
	}
	p.running, p.repairing, p.ticks, p.limit, p.allowance = true, false, 0, searchTicks, firstAllowance
	if p.timer == nil {
		p.timer = time.AfterFunc(r.tick(), r.onTick)
	} else {
		p.timer.Reset(r.tick())
	}
}

// bePatient gives the repair the whole peer timeout.
func (r *repairer) bePatient() {
	r.beginPace()
	r.pace.limit = max(int32(r.worker.core.Settings.PeerTimeout/r.tick()), searchTicks)
}

func (r *repairer) onTick() {
	w, e, p := r.worker.core, r.endpoint, &r.pace
	w.Lock()
	defer w.Unlock()
	w.Progress()
	if !p.running || e.Err() != nil {
		return
	}
	if e.Repairing() && !p.repairing {
		p.repairing, p.restartAt, p.ticks = true, p.restartAt-p.ticks, 0
	}
	p.ticks++
	switch {
	case p.ticks >= p.limit:
		r.giveUp()
		return
	case e.Repairing() && (r.stage == noAttempt || p.ticks >= p.restartAt):
		r.dial()
	}
	if p.running {
		p.timer.Reset(r.tick())
	}
}

// giveUp fails the endpoint, unless its lanes were only in question.
func (r *repairer) giveUp() {
	r.stop()
	if e := r.endpoint; e.Repairing() {
		e.FailAfterMessages(fmt.Errorf("%w; no new path could be made", e.RepairCause()))
		r.worker.core.WakeBackground()
	} else {
		r.planRetry()
	}
}

func (r *repairer) stop() {
	r.dropAttempt()
	r.pace.running, r.doubt = false, 0
	if r.pace.timer != nil {
		r.pace.timer.Stop()
	}
}

func (r *repairer) dropAttempt() {
	if r.attempt != nil {
		r.attempt.Fail(ucs.ErrClosed)
	}
	r.attempt, r.stage = nil, noAttempt
}

// Close implements [core.Repairer].
func (r *repairer) Close() {
	r.stop()
	if r.retry != nil {
		r.retry.Stop()
	}
}

// Repair implements [core.Repairer].
func (r *repairer) Repair(cause error) {
	if r.pace.limit == searchTicks { // of a mere doubt, or of an earlier lane
		r.pace.ticks, r.pace.restartAt = 0, 0
	}
	r.beginPace()
	if errors.Is(cause, recovery.ErrReset) || !r.endpoint.Messages().Replaceable() {
		r.bePatient()
	}
	switch r.stage {
	case noAttempt:
		r.dial()
	case adopted: // the next tick dials, so that lanes which fail at once make no busy loop
		r.stage = noAttempt
	case searching, offered, accepted:
	}
}

// Doubt implements [core.Repairer].
func (r *repairer) Doubt(d core.Doubt) {
	r.doubt = max(r.doubt, d)
	r.search()
}

// search makes an attempt beside lanes that work.
func (r *repairer) search() {
	if r.stage == noAttempt {
		r.beginPace()
		r.dial()
	}
}

func (r *repairer) allowAttempt() {
	p := &r.pace
	p.restartAt = p.ticks + p.allowance
}

func (r *repairer) dial() {
	if r.stage != noAttempt {
		r.pace.allowance *= 2
	}
	r.dropAttempt()
	peer, err := wire.ParseWorkerAddress([]byte(r.address.Value()))
	if err != nil || !r.endpoint.MayRepair() {
		return
	}
	peer.Token, peer.Worker = r.token, r.endpoint.Peer().Worker
	h := r.worker.newInitiator(peer, nil)
	h.repairer, r.attempt, r.stage = r, h.Endpoint, searching
	h.Endpoint.Hide(true)
	r.allowAttempt()
	h.start()
}

// ifaces returns those that an attempt may use. A message lane that is to be replaced again must
// not be one through which the peer reaches our memory itself, as closing it would not stop that.
func (r *repairer) ifaces() []*core.Iface {
	all, messages := r.worker.core.Ifaces, r.endpoint.Messages()
	passed := conduitOf(messages) != nil // which leads to its own transport alone
	if !messages.Replaceable() && !passed {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(i *core.Iface) bool { return !i.Caps.Network && (!passed || i != messages.Iface) })
}

// noteAnswer follows an answer to a probe of our attempt, which shows that the peer lives.
func (r *repairer) noteAnswer() {
	r.bePatient()
	r.allowAttempt()
}

// wants reports whether our attempt should go on with the paths that have answered.
func (r *repairer) wants(sel *selection) bool {
	if !r.endpoint.Repairing() && !r.worthChanging(reachOf(r.endpoint), sel.reach()) {
		return false
	}
	r.allowAttempt()
	return true
}

func (r *repairer) worthChanging(have, found *reach) bool {
	switch r.doubt {
	case core.BriefStall: // puts and gets would fail where they might only have been late
		return !have.sameWays(found) && (len(found.transfers) > 0 || len(have.transfers) == 0)
	case core.LastingStall:
		return !have.sameWays(found)
	case core.FinalStall:
		return true
	}
	return have.grade.below(found.grade)
}

var (
	errStalled    = fmt.Errorf("%w: a lane has stalled", ucs.ErrPeerFailed)
	errBetterPath = cause.Also(fmt.Errorf("%w: a better path has come back", ucs.ErrPeerFailed), recovery.ErrReset)
	errPeerAsks   = cause.Also(fmt.Errorf("%w: the peer has asked for new lanes", ucs.ErrPeerFailed), recovery.ErrReset)
)

// commit follows the opening of our attempt's lanes. From here on the endpoint needs new ones.
func (r *repairer) commit(sendAck func(generation uint64)) {
	e, attempt, cause := r.endpoint, r.attempt, errBetterPath
	if r.doubt != 0 {
		cause = errStalled
	}
	if !e.MayRepair() {
		r.stop()
		return
	}
	e.Quiesce(cause, func() {
		if r.attempt != attempt || attempt.Err() != nil {
			return
		}
		for l := range attempt.OpenLanes() {
			if !e.Adopts(l) { // the peer closes it, and that may overtake its Resume
				l.SetExpendable()
			}
		}
		r.generation++
		r.stage = offered
		sendAck(r.generation)
	})
}

// accept takes the Ack of the peer's attempt, and reports whether that wins.
func (r *repairer) accept(attempt *core.Endpoint, generation uint64) bool {
	e := r.endpoint
	wins := generation > r.generation || generation == r.generation && r.role == Responder
	if !wins || !e.MayRepair() {
		return false
	}
	r.dropAttempt()
	r.generation, r.attempt, r.stage = generation, attempt, accepted
	r.bePatient()
	r.allowAttempt()
	e.Quiesce(errPeerAsks, func() {
		if r.attempt == attempt && attempt.Err() == nil {
			r.adopt()
		}
	})
	return true
}

func (r *repairer) adopt() {
	attempt := r.attempt
	r.attempt, r.stage = nil, adopted
	r.endpoint.Adopt(attempt, r.generation)
}

// OnResume implements [core.Repairer].
func (r *repairer) OnResume(m *wire.Control) {
	e := r.endpoint
	if m.Request != r.generation || !e.Repairing() {
		return
	}
	if r.stage == offered && r.attempt.Err() == nil {
		r.adopt()
	}
	if r.stage != adopted {
		return
	}
	if resumed := e.Resume(m); !resumed {
		return
	}
	r.stop()
	r.report()
	r.pause = 0
	r.planRetry()
}

// report logs a repair. It warns only of one that a path has caused.
func (r *repairer) report() {
	e, level := r.endpoint, zap.WarnLevel
	if errors.Is(e.RepairCause(), recovery.ErrReset) && !reachOf(e).grade.below(r.best) {
		level = zap.InfoLevel
	}
	var lanes []string
	for l := range e.OpenLanes() {
		lanes = append(lanes, l.Iface.String())
	}
	r.worker.core.Log.Log(level, "the endpoint goes on over new lanes", zap.String("peer", e.PeerName()),
		zap.Strings("lanes", lanes), zap.String("cause", e.RepairReason()))
}

// attemptEnded follows the end of a hidden endpoint.
func (r *repairer) attemptEnded(attempt *core.Endpoint) {
	if r.attempt != attempt {
		return
	}
	r.attempt, r.stage = nil, noAttempt
	// Either shows that the peer has no such endpoint any more.
	gone := errors.Is(attempt.Err(), ucs.ErrRejected) || errors.Is(attempt.Err(), syscall.ECONNREFUSED)
	if gone || !r.endpoint.Repairing() {
		r.giveUp()
	}
}

// recheck follows a first wireup that has left silent lanes out. Lost packets or a busy adapter
// may have been the cause, and must not cost the endpoint those lanes for good.
func (r *repairer) recheck() {
	r.rechecks = maxRechecks
	r.planRetry()
}

func (r *repairer) missesPaths() bool {
	return r.rechecks > 0 || reachOf(r.endpoint).grade.below(r.best)
}

// planRetry looks for the lost paths again, after an eighth of the peer timeout at first and
// at most after half of it.
func (r *repairer) planRetry() {
	w, have := r.worker.core, reachOf(r.endpoint).grade
	if !have.below(r.best) {
		r.best = have
	}
	if !r.missesPaths() {
		return
	}
	r.pause = min(max(2*r.pause, w.Settings.PeerTimeout/8), w.Settings.PeerTimeout/2)
	if r.retry != nil {
		r.retry.Reset(r.pause)
		return
	}
	r.retry = w.Clock.AfterFunc(r.pause, func() {
		w.Lock()
		defer w.Unlock()
		if e := r.endpoint; e.Established() && !e.Closing() && r.missesPaths() {
			r.rechecks = max(r.rechecks-1, 0)
			r.search()
			w.WakeBackground()
		}
	})
}
