package adapter

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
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
	partition    uint16 // without the membership bit
	reachability string
	reachKey     string
	warning      string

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

func choosePartition(s *State, key config.Key[config.Auto[int]], cfg *config.Config) (uint16, error) {
	if s.RoCE() {
		return partitionMask, nil
	}
	want := key.Get(cfg)
	i := findPKey(s.pkeys, func(partition uint16) bool { return want.Auto || int(partition) == want.Value })
	switch have := slices.DeleteFunc(slices.Clone(s.pkeys), func(k uint16) bool { return k&partitionMask == 0 }); {
	case i >= 0:
		return s.pkeys[i] & partitionMask, nil
	case len(have) > 0:
		return 0, fmt.Errorf("%w: the port is not in partition %#x (%s); its pkeys are %#04x",
			ucs.ErrInvalid, want.Value, key.Source(cfg), have)
	}
	return 0, fmt.Errorf("%w: the port is in no partition; check the subnet manager", ucs.ErrUnreachable)
}

// findPKey returns the index of the first full membership of a wanted partition,
// else of the first limited one, else -1.
func findPKey(pkeys []uint16, wanted func(partition uint16) bool) int {
	limited := -1
	for i, pkey := range pkeys {
		switch partition := pkey & partitionMask; {
		case partition == 0 || !wanted(partition):
		case pkey&fullMember != 0:
			return i
		case limited < 0:
			limited = i
		}
	}
	return limited
}

// untaggedWarning tells of an SL that cannot reach the wire.
func (v *View) untaggedWarning(s *State, source config.Source) string {
	if v.SL == 0 || s.GID.Type != verbs.RoCEv1 || s.GID.tagged {
		return ""
	}
	fix := "add a VLAN link to the port, and choose its GID"
	tagged := slices.DeleteFunc(slices.Clone(s.Table), func(e Entry) bool { return !e.tagged })
	if e, err := v.Port.best(s, tagged); err == nil {
		fix = fmt.Sprintf("set %s=%d to send from %v on %s", gidIndexKey.Name(), e.Index, e.GID, e.Netdev)
	}
	return fmt.Sprintf("%s: SL %d (%s) has no effect: RoCE v1 carries it only in a VLAN tag, "+
		"and GID %v at index %d has none; %s", v.Port.Name, v.SL, source, s.GID.GID, s.GID.Index, fix)
}

// pkey returns the key of our partition and its index, which is -1 if the port
// has left the partition.
func (v *View) pkey(s *State) (pkey uint16, index int) {
	if s.RoCE() {
		return defaultPKey, 0
	}
	if index = findPKey(s.pkeys, func(partition uint16) bool { return partition == v.partition }); index < 0 {
		return v.partition, index
	}
	return s.pkeys[index], index
}

// PKeyIndex is for [verbs.QPAttr]. It is -1 if the port has left the partition.
func (v *View) PKeyIndex() int {
	_, index := v.pkey(v.Port.State())
	return index
}

// MTU is the most that our side allows. [Path.MTU] may be less.
func (v *View) MTU() verbs.MTU { return v.address(v.Port.State()).MTU }

// Address returns our [uct.Address.Device].
func (v *View) Address() []byte { return v.address(v.Port.State()).Encode() }

func (v *View) address(s *State) Address {
	a := Address{GID: s.GID.GID, Type: s.GID.Type, MTU: min(s.Attr.MTU, v.maxMTU)}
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
