package adapter

import (
	"strconv"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// View is a port under one protocol's settings. The interfaces of all workers
// share it, so it is safe for concurrent use.
type View struct {
	Protocol string
	Port     *Port
	Device   *Device
	// Queues makes every CQ, SRQ, QP and address handle of the protocol.
	Queues verbs.Queues
	Env    uct.Env
	SL     uint8

	trafficClass config.Auto[int]
	hopLimit     uint8
	maxMTU       verbs.MTU
	global       bool
	routers      bool
	partition    uint16 // without the membership bit
	reachability string
	reachKey     string
	warning      error

	mu      sync.Mutex
	handles map[Path]*Handle
}

// NewView reads a protocol's settings for a usable port.
func (p *Port) NewView(protocol *Protocol) (*View, error) {
	d, table, s := p.Device, protocol.Settings, p.State()
	cfg, reach := d.env.Config, reachabilityKey.Via(table)
	v := &View{
		Protocol: protocol.Name, Port: p, Device: d, Queues: d.Verbs, Env: d.env,
		SL:           uint8(slKey.Via(table).Get(cfg).Value),
		trafficClass: trafficClassKey.Via(table).Get(cfg),
		hopLimit:     uint8(hopLimitKey.Via(table).Get(cfg)),
		global:       globalKey.Via(table).Get(cfg),
		routers:      flidKey.Get(cfg),
		reachability: reach.Get(cfg), reachKey: reach.Name(),
		maxMTU: verbs.MTU4096, handles: map[Path]*Handle{},
	}
	if bound, err := strconv.Atoi(pathMTUKey.Via(table).Get(cfg)); err == nil {
		for v.maxMTU.Bytes() > bound {
			v.maxMTU--
		}
	}
	var err error
	if v.partition, err = choosePartition(s, pkeyKey.Via(table), cfg); err != nil {
		return nil, err
	}
	if protocol.Queues != nil {
		if v.Queues, err = protocol.Queues(d); err != nil {
			return nil, err
		}
	}
	if protocol.AdaptiveSLs != nil && !s.RoCE() {
		if v.SL, err = chooseSL(p, protocol); err != nil {
			return nil, err
		}
	}
	v.warning = v.untaggedWarning(s, slKey.Via(table).Source(cfg))
	return v, nil
}

// MTU is the most that our side allows. [Path.MTU] may be less.
func (v *View) MTU() verbs.MTU { return min(v.Port.State().Attr.MTU, v.maxMTU) }

// Address returns our [uct.Address.Device].
func (v *View) Address() []byte {
	s := v.Port.State()
	return v.address(s, &s.GID).Encode()
}

func (v *View) address(s *State, source *Entry) Address {
	a := Address{GID: source.GID, Type: source.Type, MTU: min(s.Attr.MTU, v.maxMTU)}
	a.PKey, _ = v.pkey(s)
	if !s.RoCE() {
		a.LID = s.Attr.LID
	}
	return a
}

// Cost returns the port's latency and bandwidth with a protocol's overhead.
func (v *View) Cost(overhead time.Duration) uct.Cost {
	// A packet has about this many bytes of headers and checksums.
	latency, headers := 600*time.Nanosecond, 30
	if v.Port.State().RoCE() {
		latency, headers = 800*time.Nanosecond, 82
	}
	payload := v.MTU().Bytes()
	bandwidth := v.Port.State().Attr.Bandwidth * float64(payload) / float64(payload+headers)
	return uct.Cost{Overhead: overhead, Latency: latency, Bandwidth: bandwidth}
}
