package wire

import "bytes"

// Second device addresses follow a worker's entries, where C and the first release read no more:
//
//	hasSecondDevices:1, and for each entry length:1 device
//
// A length of sameSecondDevice repeats the entry before. If no entry has one, all is left out.
const hasSecondDevices, sameSecondDevice = 1, 0xff

func appendSecondDevices(b []byte, entries []Entry) []byte {
	with, found := append(b, hasSecondDevices), false //nolint:gocritic // b stays as it is
	for i := range entries {
		second := entries[i].SecondDevice
		if len(second) > 0 && i > 0 && bytes.Equal(second, entries[i-1].SecondDevice) {
			with = append(with, sameSecondDevice)
		} else {
			with, found = appendCounted(with, second), found || len(second) > 0
		}
	}
	if !found {
		return b
	}
	return with
}

// parseSecondDevices fills them in, and reports whether b was long enough.
func parseSecondDevices(b []byte, entries []Entry) bool {
	r := reader{rest: b}
	if r.u8() != hasSecondDevices {
		return true
	}
	var second []byte
	for i := range entries {
		if length := r.u8(); length == 0 {
			second = nil
		} else if length != sameSecondDevice {
			second = r.bytes(int(length))
		}
		entries[i].SecondDevice = second
	}
	return !r.short
}
