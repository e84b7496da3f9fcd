package cperf

import (
	"bytes"
	"io"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recorded returns all that a real client sent to a server that did not answer: its block, its
// sizes and its offer. The flags were:
//
//	1.22-put  -t ucp_put_bw -s 4096 -n 500
//	1.22-am   -t ucp_am_lat -s 16,48 -H 24 -O 7 -w 9 -n 0 -e -E sleep -C -U
//	the rest  -t tag_bw
func recorded(tb testing.TB, name string) []byte {
	tb.Helper()
	raw, err := os.ReadFile("testdata/" + name + ".bin")
	require.NoError(tb, err)
	return raw
}

var recordedPut = Block{Test: "ucp_put_bw", Size: 4096, Warmup: 10000, Iterations: 500, Flags: Verbose, Wait: WaitUnset}

func TestRecordedClients(t *testing.T) {
	for name, want := range map[string]Block{
		"1.22-put": recordedPut,
		"1.22-am": {
			Test: "ucp_am_lat", Size: 64, Header: 24, Window: 7, Warmup: 9,
			Flags: Verbose | PeerErrors | Wildcard | Unexpected, Wait: WaitSleep,
		},
	} {
		r := bytes.NewReader(recorded(t, name))
		block, err := ReadBlock(r)
		require.NoError(t, err, name)
		assert.Equal(t, want, block)
		offer, err := ReadStep(r)
		require.NoError(t, err, name)
		assert.Equal(t, KindOffer, offer.Kind)
		assert.Equal(t, want.Test == "ucp_put_bw", len(offer.Key) > 0, name)
		assert.Zero(t, r.Len())
	}
}

func TestEveryTruncationFails(t *testing.T) {
	whole := recorded(t, "1.22-am")
	for size := range whole {
		r := bytes.NewReader(whole[:size])
		_, err := ReadBlock(r)
		if err == nil {
			_, err = ReadStep(r)
		}
		require.Error(t, err, size)
	}
}

func TestOurBlockIsCsWhereAServerLooks(t *testing.T) {
	ours, theirs := recordedPut.Encode(), recorded(t, "1.22-put")
	require.Len(t, ours, blockSize+8)
	// Between these lie the ids of devices, pointers, and what only GPU and UCT tests use.
	for _, span := range [][2]int{{0, 40}, {44, 48}, {52, 64}, {72, 152}, {248, 255}, {296, 450}, {576, 592}} {
		assert.Equal(t, theirs[span[0]:span[1]], ours[span[0]:span[1]], span)
	}
}

func TestStepsAreCs(t *testing.T) {
	theirs := recorded(t, "1.22-put")[blockSize+8:]
	clear(theirs[8+16:][:8]) // C leaves this field uninitialized
	for wire, want := range map[string]Step{
		"\xef\xbe\xad\xde":                     {Kind: KindBarrier},
		"\x01\x00\x00\x00\x00\x00\x00\x00\xea": {Kind: KindStatus, Status: -22},
		string(theirs):                         {Kind: KindOffer, Address: theirs[48:96], Key: theirs[96:], Buffer: 0x7efd0eefe000},
	} {
		got, err := ReadStep(bytes.NewReader([]byte(wire)))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, []byte(wire), want.Encode())
	}
	for at, value := range map[int]uint64{0: maxOffer + 1, 4: 1, 8 + atAddressSize: math.MaxUint64, 8 + atKeySize: 10} {
		damaged := bytes.Clone(theirs)
		le.PutUint64(damaged[at:], value)
		_, err := ReadStep(bytes.NewReader(damaged))
		require.ErrorIs(t, err, ErrGarbled, at)
	}
}

func TestIdentify(t *testing.T) {
	for name, want := range map[string]Client{"1.13": Before120, "1.19": Before120, "1.20": Release120, "1.22-put": Current, "1.22-am": Current} {
		assert.Equal(t, want, Identify(recorded(t, name)[:HeadSize]), name)
	}
	assert.Equal(t, Ucxgo, Identify(recordedPut.Encode()))
	for _, junk := range [][]byte{nil, make([]byte, 1000), bytes.Repeat([]byte("GET / "), 100), recorded(t, "1.20")[:HeadSize-1]} {
		assert.Equal(t, Stranger, Identify(junk))
	}
}

func TestRefusalsNameTheFlag(t *testing.T) {
	patched := func(changes map[int]uint32) error {
		raw := recorded(t, "1.22-put")
		for at, value := range changes {
			le.PutUint32(raw[at:], value)
		}
		_, err := ReadBlock(bytes.NewReader(raw))
		return err
	}
	for want, changes := range map[string]map[int]uint32{
		"has -b":        {atTest: noTest},
		"has -t put_bw": {atTest: 8, atAPI: 0},
		"has -m":        {atRecvMemory: 1},
		"has -a":        {atSendDevice: 1},
		"has -T 4":      {atThreads: 4},
		"has -g":        {atDaemon: 1, atDaemonFamily: 2},
		"sizes in -s":   {atSizeCount + 4: 1},
	} {
		require.ErrorContains(t, patched(changes), want)
	}
	// A later release may have a longer block, or more commands, tests, fields or memory types.
	for _, changes := range []map[int]uint32{{atTest: 0}, {atCommand: 10}, {atTest: 26}, {atDaemon: 1}, {atSendDevice: noDevice + 1}} {
		require.ErrorIs(t, patched(changes), ErrRelease, changes)
	}
}

func FuzzClient(f *testing.F) {
	for _, name := range []string{"1.13", "1.20", "1.22-put", "1.22-am"} {
		f.Add(recorded(f, name))
	}
	f.Add(Dismissal(recordedPut.Encode()))
	f.Fuzz(func(t *testing.T, raw []byte) {
		Identify(raw)
		r := bytes.NewReader(raw)
		if block, err := ReadBlock(r); err == nil {
			block.Vectors = false
			again, err := ReadBlock(bytes.NewReader(block.Encode()))
			require.NoError(t, err)
			require.Equal(t, block, again)
		}
		for _, steps := range []io.Reader{r, bytes.NewReader(raw)} {
			for step, err := ReadStep(steps); err == nil; step, err = ReadStep(steps) {
				again, err := ReadStep(bytes.NewReader(step.Encode()))
				require.NoError(t, err)
				require.Equal(t, step, again)
			}
		}
	})
}
