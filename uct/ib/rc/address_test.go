package rc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

const ourAddress = "\x80\x56\x34\x12" + "\x01" + "\xdd\xcc\xbb\xaa" + "\x40\x20\x00\x00" + "\x80\x00" + "\x10"

func TestAddressBytes(t *testing.T) {
	ours := address{qp: 0x123456, flushKey: 0xaabbccdd, segment: 8256, receives: 128, reads: 16}
	assert.Equal(t, []byte(ourAddress), ours.encode())

	for wire, want := range map[string]address{
		ourAddress:                     ours,
		"\x00\x56\x34\x12":             {qp: 0x123456, flushKey: adapter.NoKey, segment: 8256, reads: 255},
		"\x01\x11\x00\x00\x05\x34\x12": {qp: 0x11, flushKey: 0x12340500, atomicOffset: 40, segment: 8256, reads: 255},
		"\x03\x11\x00\x00\x05\x34\x12": {qp: 0x11, flushKey: 0x12340500, segment: 8256, reads: 255},
	} {
		got, err := parseAddress([]byte(wire))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		for n := range len(wire) {
			_, err := parseAddress([]byte(wire[:n]))
			require.ErrorIs(t, err, ucs.ErrInvalid, "%x", wire[:n])
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add([]byte(ourAddress))
	f.Add([]byte("\x81\x11\x00\x00\x05\x34\x12" + ourAddress[4:]))
	f.Fuzz(func(t *testing.T, wire []byte) {
		if a, err := parseAddress(wire); err == nil {
			again, err := parseAddress(a.encode())
			require.NoError(t, err)
			a.atomicOffset = 0
			require.Equal(t, a, again)
		}
	})
}

func TestAddressesForC(t *testing.T) {
	ours := address{qp: 0x123456, flushKey: 0xaabbccdd, segment: 8256, receives: 128, reads: 16}
	assert.Equal(t, "\x83\x56\x34\x12\x05\x34\x12"+ourAddress[4:], string(ours.encodeForC(false, 0x12340500)))
	assert.Equal(t, ourAddress, string(ours.encodeForC(false, adapter.NoKey)))
	assert.Equal(t, "\x56\x34\x12\x00\x00\x00\x05\x03\x34\x12", string(ours.encodeForC(true, 0x12340500)))
	assert.Zero(t, ours.encodeForC(true, adapter.NoKey)[mlx5AddressSize], "the flags")
}

// C sends the longer ones only with DEVX, and leaves the QP for tags unset.
func TestAddressesOfCsMLX5(t *testing.T) {
	const start = "\x56\x34\x12" + "\xee\xee\xee" + "\x05"
	for wire, want := range map[string]address{
		start:                  {flushKey: adapter.NoKey, atomicOffset: 40},
		start + "\x01\x34\x12": {flushKey: 0x12340500, atomicOffset: 40},
		start + "\x03\x34\x12": {flushKey: 0x12340500},
	} {
		want.qp, want.segment, want.reads = 0x123456, 8256, 255
		got, err := parseMLX5Address([]byte(wire))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		for n := range len(wire) {
			_, err := parseMLX5Address([]byte(wire[:n]))
			assert.Equal(t, n == len(start), err == nil, "%x: %v", wire[:n], err)
		}
	}
}

func TestAPeerThatMatchesTagsIsUnreachable(t *testing.T) {
	i := iface{variant: variant{rings: true}}
	require.ErrorIs(t, i.Reachable(uct.Address{Interface: []byte{1}}), errMatchesTags)
}
