package wire

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func unhex(tb testing.TB, s string) []byte {
	tb.Helper()
	b, err := hex.DecodeString(s)
	require.NoError(tb, err)
	return b
}

// realAddress is that of a libucp 1.22 worker with tcp on loopback.
const realAddress = "208d19cd7151cde6cc" + "000e0102ee5c4c7c630d76b34c0100f0" +
	"cf1917b75138539e3e4bd7e0373701132300" + "82965d" + "8680"

func TestNameChecksums(t *testing.T) {
	for name, want := range map[string]uint16{"tcp": 0x19cf, "self": 0x7563, "posix": 0xd3a7, "cma": 0x8b47} {
		require.Equal(t, want, NameChecksum(name), name)
	}
}

func TestAnAddressOfC(t *testing.T) {
	b := unhex(t, realAddress)
	w, err := ParseWorkerAddress(b)
	require.NoError(t, err)
	require.False(t, w.Native)
	require.Equal(t, uint64(0xcce6cd5171cd198d), w.Worker)
	require.Len(t, w.Entries, 1)
	e := w.Entries[0]
	require.Equal(t, []byte{0x96, 0x5d}, e.Interface)
	require.InEpsilon(t, 50e-6, e.Overhead, 0.01)
	require.NotZero(t, e.Caps&CapDial)

	// We leave out the empty device that tells the release, so tcp's is the last.
	want := b[:len(b)-2]
	want[10] |= last
	require.Equal(t, want, w.Append(nil, Exported))
	for n := range want {
		_, err := ParseWorkerAddress(want[:n])
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
}

func TestOldReleasesHaveFlagsInADomain(t *testing.T) {
	old := Address{Entries: []Entry{{Domain: 0x23}}}
	with := func(layout Layout, release ...byte) []byte {
		b := old.Append(nil, layout)
		if len(release) > 0 {
			b[10] &^= last
		}
		return append(b, release...)
	}
	for release, want := range map[string]uint8{"": 3, "\x82\x80": 3, "\x86\x80": 0x23} {
		w, err := ParseWorkerAddress(with(Exported, []byte(release)...))
		require.NoError(t, err)
		require.Equal(t, want, w.Entries[0].Domain)
		m, err := ParseCWireup(append(make([]byte, 20), with(InWireup, []byte(release)...)...))
		require.NoError(t, err)
		require.Equal(t, want, m.Address.Entries[0].Domain)
	}
}

func TestAddressVersion2(t *testing.T) {
	a, rest, err := ParseAddress(unhex(t, "6102"+"0100000000000000"+"03"+"82aabb"+"cf19"+"8c0203"+"01"+"8000"+"8b00"+"82965d"+"77"), Exported)
	require.NoError(t, err)
	require.Equal(t, []byte{0x77}, rest)
	require.Equal(t, Address{Worker: 1, Entries: []Entry{{
		Name: 0x19cf, Domain: 3, Device: []byte{0xaa, 0xbb}, Interface: []byte{0x96, 0x5d},
		Overhead: 3072e-9, Bandwidth: 1 << 30, Latency: 64e-9, Caps: 1 | CapDial | CapMessages | CapPut,
	}}}, a)
}

func sampleWireup() *Wireup {
	return &Wireup{Step: Request, From: 1, Proof: Proof{9}, Context: 7, Targets: []byte{0, 3}, Address: Address{
		Worker: 5, Entries: []Entry{
			{Name: 1, Domain: 2, Device: []byte{1}, Interface: []byte{2}},
			{Name: 2, Domain: 2, Device: []byte{1}, Interface: []byte{}, Endpoints: []LaneAddress{{1, []byte{4, 5}}}},
		},
	}, Credentials: []byte{1, 2, 3, 4}, Fallback: true, Text: "why"}
}

func sampleKey() *Key {
	return &Key{Context: 1, Base: 1 << 62, Length: 9, Access: uct.RemoteRead, Domains: []DomainKey{{3, []byte{0xab, 0xcd}}}}
}

func TestWireup(t *testing.T) {
	b := sampleWireup().Append(nil)
	require.Equal(t, unhex(t, "01010000"+"0100000000000000"+"0000000000000000"), b[:20])
	got, err := ParseWireup(b)
	require.NoError(t, err)
	require.Equal(t, sampleWireup(), got)
	for n := range b {
		_, err := ParseWireup(b[:n])
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
}

func TestAKeyIsOneOfUCX(t *testing.T) {
	b := sampleKey().Encode()
	require.Equal(t, unhex(t, "0900000000000000"+"00"), b[:9])
	require.Equal(t, unhex(t, "02abcd"+"ff"), b[10+b[9]:])
	got, err := ParseKey(b)
	require.NoError(t, err)
	require.Equal(t, sampleKey(), got)

	wraps := Key{Base: 1<<64 - 4, Length: 8}
	_, err = ParseKey(wraps.Encode())
	require.ErrorIs(t, err, ucs.ErrInvalid)
}

func TestRMALayouts(t *testing.T) {
	const one, two, three = "0100000000000000", "0200000000000000", "0300000000000000"
	require.Equal(t, unhex(t, one+two+"00000000"), Put{Address: 1, Endpoint: 2}.Append(nil))
	require.Equal(t, unhex(t, one+two+three+one+"00000000"), Get{Address: 1, Length: 2, Endpoint: 3, Request: 1}.Append(nil))
	require.Equal(t, unhex(t, one+two+"01000000"), Put{Address: 1, Endpoint: 2, Memory: 1}.Append(nil))
	require.Equal(t, unhex(t, one+two+three+one+"03000000"), Get{Address: 1, Length: 2, Endpoint: 3, Request: 1, Memory: 3}.Append(nil))
	require.Equal(t, unhex(t, one+two), Part{Of: 1, Offset: 2}.Append(nil))
	require.Equal(t, unhex(t, one+"07000000"), AtomicReply{Request: 1, Old: 7, Size: 4}.Append(nil))

	swap := Atomic{Address: 1, Endpoint: 2, Request: 3, Size: 4, Op: uct.AtomicCompareSwap, Compare: 6, Operand: 7}
	b := unhex(t, one+two+three+"0405"+"06000000"+"07000000")
	require.Equal(t, b, swap.Append(nil))
	for n := range len(b) + 1 {
		got, ok := ParseAtomic(b[:n])
		require.Equal(t, n == len(b), ok)
		require.True(t, !ok || got == swap)
	}
}

func FuzzParsers(f *testing.F) {
	own := WorkerAddress{Address: sampleWireup().Address}
	for _, seed := range [][]byte{
		unhex(f, realAddress), own.Encode(), sampleKey().Encode(), sampleWireup().Append(nil),
		(&Control{Kind: Join}).Append(nil), Atomic{Size: 8}.Append(nil),
		(&RTS{Envelope: Envelope{Active: true, Header: []byte("h")}, Key: []byte("k")}).Append(nil),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if w, err := ParseWorkerAddress(b); err == nil {
			require.LessOrEqual(t, len(w.Entries), MaxEntries)
		}
		if k, err := ParseKey(b); err == nil {
			require.Greater(t, k.Base+k.Length, k.Base)
		}
		if m, err := ParseWireup(b); err == nil {
			require.LessOrEqual(t, len(m.Text), MaxText)
		}
		for id := range uint8(IDControl) {
			if m, ok := ParseEager(id, b); ok {
				require.LessOrEqual(t, len(m.Data)+len(m.Header), len(b))
			}
			ParsePart(id, b)
		}
		if m, ok := ParseRTS(b); ok {
			require.Len(t, m.Append(nil), len(b))
		}
		if m, ok := ParseRTR(b); ok {
			require.Equal(t, b, m.Append(nil))
		}
		if m, ok := ParseControl(b); ok {
			require.Equal(t, b[:len(m.Append(nil))], m.Append(nil))
		}
		if m, ok := ParseAtomic(b); ok {
			require.Equal(t, b[:len(m.Append(nil))], m.Append(nil))
		}
	})
}
