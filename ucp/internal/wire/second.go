package wire

import "bytes"

// Lists of further device addresses follow a worker's entries, where C and the first release
// read no more:
//
//	kind:1, and for each entry length:1 device
//
// A length of sameDevice repeats the entry before. A list in which no entry has one is left out.
const sameDevice = 0xff

// deviceList is one kind of further address.
type deviceList struct {
	kind uint8
	of   func(*Entry) *[]byte
}

// deviceLists is in the order of the wire.
var deviceLists = [...]deviceList{
	{1, func(e *Entry) *[]byte { return &e.SecondDevice }},
	{2, func(e *Entry) *[]byte { return &e.LinkLocalDevice }},
}

func appendFurtherDevices(b []byte, entries []Entry) []byte {
	for _, list := range deviceLists {
		b = list.append(b, entries)
	}
	return b
}

func (l deviceList) append(b []byte, entries []Entry) []byte {
	with, found := append(b, l.kind), false //nolint:gocritic // b stays as it is
	for i := range entries {
		device := *l.of(&entries[i])
		if len(device) > 0 && i > 0 && bytes.Equal(device, *l.of(&entries[i-1])) {
			with = append(with, sameDevice)
		} else {
			with, found = appendCounted(with, device), found || len(device) > 0
		}
	}
	if !found {
		return b
	}
	return with
}

// parseFurtherDevices fills them in, and reports whether b was long enough.
func parseFurtherDevices(b []byte, entries []Entry) bool {
	r := reader{rest: b}
	for _, list := range deviceLists {
		if len(r.rest) > 0 && r.rest[0] == list.kind {
			r.u8()
			list.parse(&r, entries)
		}
	}
	return !r.short
}

func (l deviceList) parse(r *reader, entries []Entry) {
	var device []byte
	for i := range entries {
		if length := r.u8(); length == 0 {
			device = nil
		} else if length != sameDevice {
			device = r.bytes(int(length))
		}
		*l.of(&entries[i]) = device
	}
}
