package wire

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFrames(t *testing.T) {
	b := Frame{Rejected: true, Data: []byte{7}}.Append(nil)
	require.Equal(t, []byte{1, 0, 0, 0, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0, 0, 0, 0, 7}, b)
	f, err := ReadFrame(bytes.NewReader(b), 1)
	require.NoError(t, err)
	require.Equal(t, Frame{Rejected: true, Data: []byte{7}}, f)
	_, err = ReadFrame(bytes.NewReader(b), 0)
	require.ErrorIs(t, err, errNotSockcm)
	for n := range b {
		_, err = ReadFrame(bytes.NewReader(b[:n]), 1)
		require.Error(t, err)
	}
}

func TestTrailers(t *testing.T) {
	b := AppendTrailer(nil, []byte("part"))
	part, ok := ParseTrailer(append([]byte("greeting"), b...))
	require.True(t, ok)
	require.Equal(t, "part", string(part))
	for n := range b {
		_, front := ParseTrailer(b[:n])
		_, back := ParseTrailer(b[n+1:])
		require.False(t, front || back)
	}
}

func TestOurGreetingReadsInBothDialects(t *testing.T) {
	lane := Entry{
		Name: NameChecksum("tcp"), Interface: []byte{1, 2}, Bandwidth: 1,
		Endpoints: []LaneAddress{{Lane: 1, Address: make([]byte, tcpEndpoint)}},
	}
	for _, compact := range []bool{false, true} {
		b := (&Greeting{Endpoint: 9, Compact: compact, PeerErrors: true, Lane: &lane}).Append(nil)
		g, err := ParseGreeting(b)
		require.NoError(t, err)
		lane.Device = []byte{}
		require.Equal(t, &Greeting{Endpoint: 9, Compact: compact, PeerErrors: true, Lane: &lane}, g)
		if !compact {
			old, _, err := ParseAddress(b[11:], Exported)
			require.NoError(t, err)
			require.Equal(t, lane.Endpoints, old.Entries[0].Endpoints)
		}
		for n := range b {
			_, err = ParseGreeting(b[:n])
			require.Error(t, err)
		}
	}
}
