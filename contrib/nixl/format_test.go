package nixl

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func recorded(tb testing.TB, name string) []byte {
	tb.Helper()
	b, err := os.ReadFile(filepath.Join("testdata", name+".bin"))
	require.NoError(tb, err)
	return b
}

func TestRecordedMetadata(t *testing.T) {
	whole := recorded(t, "metadata")
	m, err := parseMetadata(whole)
	require.NoError(t, err)
	require.Equal(t, "c", m.name)
	require.Len(t, m.regions, 2)
	var memory []*Memory
	for i, want := range []Desc{{Length: 4 << 20}, {Length: 4096, Device: 3}} {
		want.Address = m.regions[i].Address
		require.Equal(t, place{DRAM, want}, m.regions[i].place)
		memory = append(memory, &Memory{desc: want, cKey: m.regions[i].key})
	}

	// Ours differs only by its further section.
	ours := append(encodeAgent(m.name, m.address), encodeSections(memory)...)
	sections := func(n int) []byte { return record(nil).count("nixlSecElms", n) }
	require.Equal(t, bytes.Replace(whole, sections(1), sections(2), 1), ours[:len(whole)])

	partial, err := parseMetadata(recorded(t, "partial"))
	require.NoError(t, err)
	require.Equal(t, metadata{name: "c", regions: m.regions[1:]}, partial)
}

func TestRecordedLists(t *testing.T) {
	for name, want := range map[string]DescList{
		"descs": {VRAM, []Desc{{0x1000, 256, 1}, {0x7f0000002000, 65536, 7}}},
		"empty": {Kind: VRAM},
	} {
		got := DescList{Descs: make([]Desc, 5)}
		require.NoError(t, got.UnmarshalBinary(recorded(t, name)))
		require.Equal(t, want, got)
		b, err := want.MarshalBinary()
		require.NoError(t, err)
		require.Equal(t, recorded(t, name), b)
	}
}

func TestRecordedNotification(t *testing.T) {
	n, err := parseNotification(recorded(t, "notification"))
	require.NoError(t, err)
	require.Equal(t, Notification{From: "c", Message: []byte("Echo me")}, n)
	require.Equal(t, recorded(t, "notification"), encodeNotification(n.From, n.Message))
}

func readFrame(r io.Reader) (verb string, body []byte, err error) {
	verb, length, err := readFrameHead(r)
	if err == nil {
		body, err = readFrameBody(r, length)
	}
	return verb, body, err
}

func TestRecordedFrames(t *testing.T) {
	in := iotest.OneByteReader(bytes.NewReader(recorded(t, "frames")))
	var out bytes.Buffer
	for _, want := range [][2]string{{verbLoad, string(recorded(t, "metadata"))}, {verbSend, ""}, {verbInvalidate, "c"}} {
		verb, body, err := readFrame(in)
		require.NoError(t, err)
		require.Equal(t, want, [2]string{verb, string(body)})
		require.NoError(t, writeFrame(&out, verb, body))
	}
	require.Equal(t, recorded(t, "frames"), out.Bytes())
}

var parsers = map[string]func([]byte) error{
	"metadata":     func(b []byte) error { _, err := parseMetadata(b); return err },
	"descs":        new(DescList).UnmarshalBinary,
	"notification": func(b []byte) error { _, err := parseNotification(b); return err },
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for name, parse := range parsers {
		whole := recorded(t, name)
		for n := range whole {
			require.ErrorIs(t, parse(whole[:n]), ucs.ErrInvalid, "%d bytes of %s", n, name)
		}
	}
}

func TestBadMetadata(t *testing.T) {
	address := []byte("address")
	named := func() record { return newRecord().text("Agent", "c") }
	for why, c := range map[string]struct {
		metadata []byte
		status   error
	}{
		"not 0":           {ForgeMetadata("", address), ucs.ErrInvalid},
		"not 1025":        {ForgeMetadata(strings.Repeat("n", maxName+1), address), ucs.ErrInvalid},
		"no region has":   {ForgeMetadata("c", address, Listing{Backend: ucxBackend, Desc: Desc{Address: math.MaxUint64, Length: 2}}), ucs.ErrInvalid},
		"more than can":   {named().count("Conns", -1), ucs.ErrInvalid},
		"no field":        {recorded(t, "descs"), ucs.ErrInvalid},
		"where the most":  {make([]byte, maxMetadata+1), ucs.ErrLimit},
		"has no UCX back": {named().count("Conns", 1).text("t", "GDS").text("c", "x").text("", "MemSection").count("nixlSecElms", 0), ucs.ErrUnsupported},
	} {
		_, err := parseMetadata(c.metadata)
		require.ErrorIs(t, err, c.status, why)
		require.ErrorContains(t, err, why)
	}
	m, err := parseMetadata(ForgeMetadata("c", address, Listing{Backend: "GDS", Desc: Desc{Length: 1}}, Listing{Backend: ucxBackend}))
	require.NoError(t, err)
	require.Empty(t, m.regions, "one is another backend's, and one has no bytes")
}

func FuzzParsers(f *testing.F) {
	for _, name := range []string{"metadata", "partial", "descs", "empty", "notification", "frames"} {
		f.Add(recorded(f, name))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, err := parseMetadata(b); err == nil {
			table, _ := regionTable(nil).with(m.regions)
			for _, l := range m.regions {
				_, err := table.find(l.place)
				require.NoError(t, err)
			}
		}
		var list DescList
		if list.UnmarshalBinary(b) == nil {
			again, err := list.MarshalBinary()
			require.NoError(t, err)
			require.True(t, bytes.HasPrefix(b, again))
		}
		if n, err := parseNotification(b); err == nil {
			require.True(t, bytes.HasPrefix(b, encodeNotification(n.From, n.Message)))
		}
		if verb, body, err := readFrame(bytes.NewReader(b)); err == nil {
			var again bytes.Buffer
			require.NoError(t, writeFrame(&again, verb, body))
			require.True(t, bytes.HasPrefix(b, again.Bytes()))
		}
	})
}

func TestFindTakesTheNewestRegionThatHoldsAll(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anyPlace := func() place {
		return place{Kind(random.IntN(2)), Desc{random.Uint64N(60), random.Uint64N(20), random.Uint64N(2)}}
	}
	var table regionTable
	var history []place
	for range 100 {
		history = append(history, anyPlace())
		table, _ = table.with([]listing{{place: history[len(history)-1]}})
		for range 30 {
			p := anyPlace()
			holders := slices.DeleteFunc(slices.Clone(history), func(r place) bool {
				return !r.sameDevice(p) || r.Address > p.Address || r.end() < p.end()
			})
			if r, err := table.find(p); len(holders) == 0 {
				require.ErrorIs(t, err, ucs.ErrAccess)
			} else {
				require.Equal(t, holders[len(holders)-1], r.place)
			}
		}
	}
}
