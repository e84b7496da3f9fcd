package tcp

import (
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
)

// Silence is counted in ticks, so that a time when we were stopped is not the
// peer's fault.
const ticksPerTimeout = 8

// liveness is what the reactor's tick knows of an endpoint.
type liveness struct {
	watched bool
	silence int // ticks
}

func (r *reactor) period() time.Duration { return r.stack.PeerTimeout / ticksPerTimeout }

// wind makes sure that a tick will come. An idle reactor has none.
func (r *reactor) wind() {
	switch {
	case r.ticking:
	case r.timer == nil:
		r.timer = r.stack.Clock.AfterFunc(r.period(), func() { r.signal(signalTick) })
	default:
		r.timer.Reset(r.period())
	}
	r.ticking = true
}

// watch has the endpoint checked until it waits for nothing.
func (e *endpoint) watch() {
	if r := e.reactor; !e.watched {
		e.liveness = liveness{watched: true}
		r.watched = append(r.watched, e)
		r.wind()
	}
}

func (r *reactor) tick() int {
	r.ticking = false
	for _, i := range r.ifaces {
		i.resumeAccepting()
	}
	r.watched = slices.DeleteFunc(r.watched, func(e *endpoint) bool {
		e.watched = e.fd >= 0 && e.check()
		return !e.watched
	})
	if len(r.watched) > 0 {
		r.wind()
	}
	return 1
}

// check reports whether the endpoint still waits.
func (e *endpoint) check() bool {
	if e.stranded != nil {
		e.fail(e.stranded)
		return false
	}
	// C answers a request only when its program makes progress, which may be late.
	if e.state == open && e.out.written > 0 || e.state == dialing && e.out.written > 0 && !e.native {
		if e.native || e.paused {
			e.completeAcknowledged()
		}
		info, err := unix.GetsockoptTCPInfo(e.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if !e.flushUnanswered() && (err != nil || !unanswered(info, e.reactor.period())) {
			e.silence = 0
			return len(e.flushes) > 0 || err == nil && info.Unacked+info.Notsent_bytes > 0
		}
	}
	e.silence++
	if e.silence <= ticksPerTimeout { // only part of the first tick counts
		return true
	}
	e.fail(fmt.Errorf("%w: no answer from %s within %v", ucs.ErrTimeout, e.peerName(), e.iface.stack.PeerTimeout))
	return false
}

// unanswered reports whether the peer's kernel has owed us a packet for a period.
// That of a slow reader answers each probe of its closed window.
func unanswered(info *unix.TCPInfo, period time.Duration) bool {
	owed := info.Probes > 1 || info.Unacked > 0 && info.Last_ack_recv > info.Last_data_sent
	return owed && time.Duration(info.Last_ack_recv)*time.Millisecond >= period
}

// setKernelTimers makes each of the kernel's ways to give up outlast the peer timeout.
//
// Keepalive finds a silent network under an idle connection, and the reactor's
// tick under a busy one. TCP_USER_TIMEOUT would also end one whose reader is slow.
func setKernelTimers(fd int, peerTimeout time.Duration) {
	const (
		tcpRTOMaxMS  = 44 // since Linux 6.15; it also bounds the gap between window probes
		maxRTO       = 120
		maxSYNs      = 127
		maxKeepalive = 24 * time.Hour // near the most that its options can say
	)
	set := func(option, value int) {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, option, value) // a kernel that lacks one still carries messages
	}
	seconds := int(math.Ceil(min(peerTimeout, maxKeepalive).Seconds()))
	set(unix.TCP_SYNCNT, maxSYNs)
	set(tcpRTOMaxMS, min((seconds+7)/8, maxRTO)*1000) // of the kernel's 15 resends, 8 or more wait this long
	if peerTimeout > maxKeepalive {
		return
	}
	interval := max(seconds/10, 1)
	set(unix.TCP_KEEPIDLE, max(seconds/4, 1))
	set(unix.TCP_KEEPINTVL, interval)
	set(unix.TCP_KEEPCNT, (seconds+interval-1)/interval+1) // the last probe leaves a whole timeout after the first
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
}
