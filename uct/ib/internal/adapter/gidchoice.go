package adapter

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var errNoGID = fmt.Errorf("no usable GID%.0w", ucs.ErrUnsupported)

// rank orders RoCE entries, the best first: v2 before v1, and within each IPv4,
// global IPv6, and then the link-local addresses of both.
func (e *Entry) rank() int {
	rank := 0
	if e.Type != verbs.RoCEv2 {
		rank = 4
	}
	addr := e.GID.Addr()
	if addr.IsLinkLocalUnicast() {
		rank += 2
	}
	if !addr.Is4() {
		rank++
	}
	return rank
}

// choose returns the entry of s.Table to send from.
func (p *Port) choose(s *State) (*Entry, error) {
	cfg := p.Device.env.Config
	index := gidIndexKey.Get(cfg)
	if !index.Auto && s.RoCE() && p.filters() != "" {
		return nil, cause.Errorf(cause.GIDTable, "%w: %s=%d cannot be combined with %s",
			ucs.ErrInvalid, gidIndexKey.Name(), index.Value, p.filters()).Fix("remove one")
	}
	if kept := p.keep(s, index.Auto); kept != nil {
		better := func(e Entry) bool { return e.Skipped == "" && e.rank() < kept.rank() }
		if index.Auto && s.RoCE() && slices.ContainsFunc(s.Table, better) {
			if e, err := p.best(s, s.Table); err == nil && better(*e) {
				return e, nil
			}
		}
		return kept, nil
	}
	if index.Auto {
		return p.best(s, s.Table)
	}
	why := "that entry of the GID table is empty"
	if index.Value >= s.Attr.GIDTableLen {
		why = fmt.Sprintf("the GID table has %d entries", s.Attr.GIDTableLen)
	}
	if i := slices.IndexFunc(s.Table, func(e Entry) bool { return e.Index == index.Value }); i >= 0 {
		e := &s.Table[i]
		if !e.invalid {
			return e, nil
		}
		why = fmt.Sprintf("GID %v is skipped: %s", e.GID, e.Skipped)
	}
	fix := "no other entry works either"
	if e, err := p.best(s, s.Table); err == nil {
		fix = fmt.Sprintf("remove the setting, or use %s=%d (%v)", gidIndexKey.Name(), e.Index, e.GID)
	}
	return nil, cause.Errorf(cause.GIDTable, "%w: index %d (%s) cannot be used: %s",
		ucs.ErrInvalid, index.Value, gidIndexKey.Source(cfg), why).Fix("%s", fix)
}

// keep returns the better of the first and the last choice, if they are still in
// the table at whichever index. Peers hold addresses that name them.
func (p *Port) keep(s *State, auto bool) (kept *Entry) {
	if p.first == nil {
		return nil
	}
	for _, earlier := range []*Entry{p.first, &s.GID} {
		if e := s.find(earlier); e != nil && (e.Skipped == "" || !auto) && (kept == nil || e.rank() < kept.rank()) {
			kept = e
		}
	}
	return kept
}

// adopt makes an entry the chosen one, and keeps the earlier ones that are valid.
func (s *State) adopt(chosen *Entry) {
	earlier := append([]Entry{s.GID}, s.former...)
	s.GID, s.former = *chosen, nil
	for i := range earlier {
		if e := s.find(&earlier[i]); e != nil && e != chosen && e.Skipped == "" {
			s.former = append(s.former, *e)
		}
	}
}

// find returns the valid entry that is most like one of an earlier table.
func (s *State) find(earlier *Entry) (found *Entry) {
	for i := range s.Table {
		e := &s.Table[i]
		if !e.invalid && e.GID == earlier.GID && e.Type == earlier.Type && e.Netdev == earlier.Netdev &&
			(found == nil || e.Index == earlier.Index) {
			found = e
		}
	}
	return found
}

// best makes the automatic choice among entries, and notes in those that it
// passes over why it did.
func (p *Port) best(s *State, entries []Entry) (*Entry, error) {
	var candidates []*Entry
	for i := range entries {
		if entries[i].Skipped == "" {
			candidates = append(candidates, &entries[i])
		}
	}
	switch {
	case len(entries) == 0 && s.RoCE():
		return nil, cause.Errorf(cause.GIDTable, "%w: the GID table is empty", errNoGID).Fix("give the port's network link an IP address")
	case len(entries) == 0:
		return nil, fmt.Errorf("%w: the GID table is empty", errNoGID)
	case len(candidates) == 0:
		return nil, cause.Errorf(cause.GIDTable, "%w: all %d entries are skipped, such as %v: %s",
			errNoGID, len(entries), entries[0].GID, entries[0].Skipped).Fix("give this namespace an address on the port")
	case !s.RoCE():
		return candidates[0], nil
	}
	slices.SortStableFunc(candidates, func(a, b *Entry) int { return cmp.Compare(a.rank(), b.rank()) })
	cfg := p.Device.env.Config
	subnets, netdevs := subnetsKey.Get(cfg), netdevsKey.Get(cfg)
	var tried *Entry
	for _, e := range candidates {
		switch {
		case !subnets.Allows(e.GID.Addr()):
			e.Passed = "left out by " + subnetsKey.Name()
		case !netdevs.Allows(e.Netdev):
			e.Passed = "left out by " + netdevsKey.Name()
		default:
			err := p.try(e)
			if err == nil {
				return e, nil
			}
			e.Passed, tried = fmt.Sprintf("no address handle can be made from it (%v)", err), cmp.Or(tried, e)
		}
	}
	if tried != nil {
		return nil, fmt.Errorf("%w: every candidate fails like %v at index %d: %s",
			errNoGID, tried.GID, tried.Index, tried.Passed)
	}
	return nil, fmt.Errorf("%w: none matches %s; the best without that is %v on %q",
		errNoGID, p.filters(), candidates[0].GID, candidates[0].Netdev)
}

// try makes an address handle from an entry to itself.
func (p *Port) try(e *Entry) error {
	ah, err := p.Device.Verbs.CreateAH(verbs.AHAttr{
		Port: p.Number, LID: roceSourcePort, Global: true, GID: e.GID, GIDIndex: e.Index, HopLimit: 255,
	})
	if err != nil {
		return err
	}
	return ah.Close()
}

// filters quotes the settings that narrow the choice, or is empty.
func (p *Port) filters() (text string) {
	cfg := p.Device.env.Config
	if subnets := subnetsKey.Get(cfg); !subnets.IsAll() {
		text = fmt.Sprintf("%s=%v", subnetsKey.Name(), subnets)
	}
	if netdevs := netdevsKey.Get(cfg); !netdevs.IsAll() {
		if text != "" {
			text += " and "
		}
		text += fmt.Sprintf("%s=%v", netdevsKey.Name(), netdevs)
	}
	return text
}
