package adapter

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// SysfsRoot holds a directory for each device.
const SysfsRoot = "/sys/class/infiniband"

// defaultTrafficClass is DSCP 26 with ECN, which lossless RoCE fabrics expect.
const defaultTrafficClass = 106

// How long a port that could not be read waits for the next attempt.
const firstReread, longestReread = 20 * time.Millisecond, time.Second

// readError is a failure to learn a port's state, which says nothing of the port.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// Port is a port of a device. It is safe for concurrent use.
type Port struct {
	Name   string // such as "mlx5_0:1"
	Number int
	Device *Device
	// Views are the protocols that run here. They are added before any is used.
	Views []*View

	state atomic.Pointer[State]
	// The rest is guarded by the device's lock.
	first *Entry // the first choice, which workers' addresses name
	fatal bool
	// retry reads the port again after a read has failed.
	retry   ucs.Timer
	backoff time.Duration
}

// State is a port at one moment. It never changes.
type State struct {
	// Generation grows with each event of the port.
	Generation uint64
	// Err says why the port cannot be used now. GID is then the last good one.
	Err error
	// Down is set if that is only because the link is not active, which may pass.
	Down bool
	Attr verbs.PortAttr
	// Table holds the entries that are not empty, and GID the chosen one.
	Table []Entry
	GID   Entry
	// Hash holds the GIDs to which a packet for us may be addressed.
	Hash Hash

	former       []Entry // earlier choices, which older connections still send from
	second       *Entry  // see secondgid.go
	linkLocal    *Entry  // the same
	pkeys        []uint16
	trafficClass uint8 // what auto means on RoCE v2
}

// RoCE reports whether the link layer is Ethernet.
func (s *State) RoCE() bool { return s.Attr.LinkLayer == verbs.Ethernet }

// PortName returns a port's name in UCX_NET_DEVICES.
func PortName(device string, port int) string { return device + ":" + strconv.Itoa(port) }

// State costs one atomic load, so it may be called for each packet.
func (p *Port) State() *State { return p.state.Load() }

func (p *Port) handle(e verbs.Event) {
	switch e.Type {
	case verbs.EventDeviceFatal:
		p.fatal = true
	case verbs.EventPortActive, verbs.EventPortError, verbs.EventLIDChange, verbs.EventPKeyChange, verbs.EventGIDChange:
		if e.Port != p.Number {
			return
		}
	default:
		return
	}
	old := p.State()
	p.refresh()
	switch now, log := p.State(), p.Device.env.Log; {
	case now.Err != nil && old.Err == nil:
		log.Warn(p.Name+" can no longer be used", zap.Error(now.Err))
	case now.Err == nil && old.GID.GID != now.GID.GID && old.GID.GID != verbs.GID{}:
		log.Warn(fmt.Sprintf("%s now sends from GID %v in place of %v", p.Name, now.GID.GID, old.GID.GID))
	}
}

func (p *Port) refresh() {
	s := &State{}
	old := p.State()
	if old != nil {
		*s = *old
	}
	s.Generation++
	s.Down = false
	if s.Err = p.read(s); old != nil && errors.As(s.Err, &readError{}) {
		p.rereadLater(s.Err)
		return
	}
	if s.Err == nil && p.first == nil {
		p.first = &s.GID
	}
	p.stopRereading()
	p.state.Store(s)
}

// rereadLater makes up an event, so that watchers too hear of what was missed.
func (p *Port) rereadLater(cause error) {
	d := p.Device
	if p.backoff = min(max(2*p.backoff, firstReread), longestReread); p.retry != nil {
		p.retry.Reset(p.backoff)
		return
	}
	d.env.Log.Warn(p.Name+" keeps its last state until it can be read again", zap.Error(cause))
	p.retry = d.env.Clock.AfterFunc(p.backoff, func() { d.handle(verbs.Event{Type: verbs.EventGIDChange, Port: p.Number}) })
}

func (p *Port) stopRereading() {
	if p.retry != nil {
		p.retry.Stop()
	}
	p.retry, p.backoff = nil, 0
}

func (p *Port) read(s *State) error {
	if p.fatal {
		return fmt.Errorf("%s has reported a fatal error; see the kernel's log%.0w", p.Device.Name, ucs.ErrUnreachable)
	}
	attr, err := p.Device.Verbs.QueryPort(p.Number)
	if err != nil {
		return readError{fmt.Errorf("cannot query the port: %w", err)}
	}
	s.Attr = attr
	table, err := p.ReadTable(attr)
	if err == nil {
		err = p.claim(table, attr)
	}
	if err != nil {
		return readError{cause.Default(cause.GIDTable, err)}
	}
	s.Table = table
	defer func() { s.Hash = newHash(table) }()
	if s.Down = attr.State != verbs.PortActive; s.Down {
		return inactive(attr.State)
	}
	chosen, err := p.choose(s)
	if err != nil {
		return cause.Default(cause.GIDTable, err)
	}
	chosen.Skipped = ""
	s.adopt(chosen)
	s.second, s.linkLocal = p.chooseSecond(s), p.chooseLinkLocal(s)
	s.trafficClass = p.readTrafficClass()
	if !s.RoCE() {
		if s.pkeys, err = p.ReadPKeys(attr); err != nil {
			return readError{err}
		}
	}
	return nil
}

func inactive(state verbs.PortState) error {
	why, fix := "down", "check the cable and the link"
	if state == verbs.PortInit || state == verbs.PortArmed {
		why, fix = "up but not active", "check that a subnet manager runs"
	}
	return cause.Errorf(cause.PortState, "the port is %s%.0w", why, ucs.ErrUnreachable).Fix("%s", fix)
}

// sysfs returns the path of one of the port's files.
func (p *Port) sysfs(names ...string) string {
	return path.Join(SysfsRoot, p.Device.Name, "ports", strconv.Itoa(p.Number), path.Join(names...))
}

// readTrafficClass reads what the administrator has set with a vendor's driver.
func (p *Port) readTrafficClass() uint8 {
	name := path.Join(SysfsRoot, p.Device.Name, "tc", strconv.Itoa(p.Number), "traffic_class")
	text, _ := p.Device.provider.Sysfs().String(name)
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), "Global tclass="); ok {
			if class, err := strconv.ParseUint(value, 10, 8); err == nil {
				return uint8(class)
			}
		}
	}
	return defaultTrafficClass
}

// Warnings returns what the user should know of the port's settings, each once.
func (p *Port) Warnings() (warnings []error) {
	for _, v := range p.Views {
		if v.warning != nil && !slices.ContainsFunc(warnings, func(w error) bool { return w.Error() == v.warning.Error() }) {
			warnings = append(warnings, v.warning)
		}
	}
	return warnings
}
