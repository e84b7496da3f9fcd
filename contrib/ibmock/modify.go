package ibmock

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type transition struct {
	kind     verbs.QPType
	from, to verbs.QPState
}

// transitions are those of the InfiniBand specification, 11.2.4.2, besides the
// ones to Reset and Error, which take no attributes.
var transitions = map[transition]struct{ required, optional verbs.QPMask }{
	{verbs.RC, verbs.StateReset, verbs.StateInit}: {required: verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrAccess},
	{verbs.RC, verbs.StateInit, verbs.StateInit}:  {optional: verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrAccess},
	{verbs.RC, verbs.StateInit, verbs.StateRTR}: {
		verbs.AttrPath | verbs.AttrPathMTU | verbs.AttrDestQP | verbs.AttrRecvPSN | verbs.AttrReadsIn | verbs.AttrRNRTimer,
		verbs.AttrAccess | verbs.AttrPKeyIndex,
	},
	{verbs.RC, verbs.StateRTR, verbs.StateRTS}: {
		verbs.AttrTimeout | verbs.AttrRetries | verbs.AttrRNRRetries | verbs.AttrSendPSN | verbs.AttrReadsOut,
		verbs.AttrAccess | verbs.AttrRNRTimer,
	},
	{verbs.RC, verbs.StateRTS, verbs.StateRTS}:    {optional: verbs.AttrAccess | verbs.AttrRNRTimer},
	{verbs.UD, verbs.StateReset, verbs.StateInit}: {required: verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrQKey},
	{verbs.UD, verbs.StateInit, verbs.StateInit}:  {optional: verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrQKey},
	{verbs.UD, verbs.StateInit, verbs.StateRTR}:   {optional: verbs.AttrPKeyIndex | verbs.AttrQKey},
	{verbs.UD, verbs.StateRTR, verbs.StateRTS}:    {verbs.AttrSendPSN, verbs.AttrQKey},
	{verbs.UD, verbs.StateRTS, verbs.StateRTS}:    {optional: verbs.AttrQKey},
}

// attributes says how each field is taken over, and whether its value is in range.
var attributes = []struct {
	bit  verbs.QPMask
	name string
	take func(to, from *verbs.QPAttr, l *Limits) bool
}{
	{verbs.AttrAccess, "Access", func(to, from *verbs.QPAttr, _ *Limits) bool {
		return take(&to.Access, from.Access, remoteRights|verbs.LocalWrite)
	}},
	{verbs.AttrPKeyIndex, "PKeyIndex", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.PKeyIndex, from.PKeyIndex, 0xffff) }},
	{verbs.AttrPort, "Port", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.Port, from.Port, 0xff) }},
	{verbs.AttrQKey, "QKey", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.QKey, from.QKey, 1<<32-1) }},
	{verbs.AttrPath, "Path", func(to, from *verbs.QPAttr, _ *Limits) bool { to.Path = from.Path; return to.Path.Port == to.Port }},
	{verbs.AttrPathMTU, "PathMTU", func(to, from *verbs.QPAttr, _ *Limits) bool {
		return take(&to.PathMTU, from.PathMTU, verbs.MTU4096) && to.PathMTU != 0
	}},
	{verbs.AttrTimeout, "Timeout", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.Timeout, from.Timeout, 31) }},
	{verbs.AttrRetries, "Retries", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.Retries, from.Retries, 7) }},
	{verbs.AttrRNRRetries, "RNRRetries", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.RNRRetries, from.RNRRetries, 7) }},
	{verbs.AttrRNRTimer, "RNRTimer", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.RNRTimer, from.RNRTimer, 31) }},
	{verbs.AttrRecvPSN, "RecvPSN", func(to, from *verbs.QPAttr, _ *Limits) bool { to.RecvPSN = from.RecvPSN & mask24; return true }},
	{verbs.AttrSendPSN, "SendPSN", func(to, from *verbs.QPAttr, _ *Limits) bool { to.SendPSN = from.SendPSN & mask24; return true }},
	{verbs.AttrReadsIn, "ReadsIn", func(to, from *verbs.QPAttr, l *Limits) bool { return take(&to.ReadsIn, from.ReadsIn, l.MaxReadsIn) }},
	{verbs.AttrReadsOut, "ReadsOut", func(to, from *verbs.QPAttr, l *Limits) bool { return take(&to.ReadsOut, from.ReadsOut, l.MaxReadsOut) }},
	{verbs.AttrDestQP, "DestQP", func(to, from *verbs.QPAttr, _ *Limits) bool { return take(&to.DestQP, from.DestQP, mask24) }},
}

func take[T ~int | ~uint8 | ~uint32](to *T, value, most T) bool {
	*to = value
	return value >= 0 && value <= most
}

func maskNames(mask verbs.QPMask) string {
	var names []string
	for _, a := range attributes {
		if mask&a.bit != 0 {
			names, mask = append(names, a.name), mask&^a.bit
		}
	}
	if mask != 0 {
		names = append(names, fmt.Sprintf("%#x", uint32(mask)))
	}
	return strings.Join(names, ", ")
}

// modify changes nothing if it fails.
func (q *queuePair) modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	next := q.attr
	if mask&verbs.AttrState != 0 {
		next.State = attr.State
	}
	fail := func(why string) error {
		return refuse(syscall.EINVAL, "move QP %#x from state %d to %d: %s", q.number, q.attr.State, next.State, why)
	}
	rule, ok := transitions[transition{q.kind, q.attr.State, next.State}]
	if !ok && next.State != verbs.StateReset && (next.State != verbs.StateError || q.attr.State == verbs.StateReset) {
		return fail("no such transition")
	}
	if missing := rule.required &^ mask; missing != 0 {
		return fail("the mask lacks " + maskNames(missing))
	}
	if extra := mask &^ (rule.required | rule.optional | verbs.AttrState); extra != 0 {
		return fail("the mask must not have " + maskNames(extra))
	}
	switch next.State {
	case verbs.StateReset:
		q.reset()
		q.fabric.wakeAll()
		return nil
	case verbs.StateError:
		q.enterError()
		return nil
	default:
	}
	a := q.device.adapter
	for _, field := range attributes {
		if mask&field.bit != 0 && !field.take(&next, attr, &a.limits) {
			return fail(field.name + " is out of range")
		}
	}
	p, err := a.port(next.Port)
	if err != nil {
		return err
	}
	if next.PKeyIndex >= len(p.pkeys) {
		return fail("PKeyIndex is outside the table")
	}
	if mask&verbs.AttrPath != 0 {
		if q.path, err = a.resolve(next.Path); err != nil {
			return err
		}
	}
	q.attr, q.port = next, p
	if next.State == verbs.StateRTR {
		q.fabric.wakeAll() // its peer may be waiting for it
	}
	return nil
}
