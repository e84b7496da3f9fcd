package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSecondDevices(t *testing.T) {
	w := WorkerAddress{Address: Address{Entries: make([]Entry, 5)}}
	plain := w.Encode()
	for i, second := range [][]byte{nil, {7, 8}, {7, 8}, nil, {9}} {
		w.Entries[i].SecondDevice = second
	}
	encoded := w.Encode()
	added := encoded[len(plain)-len(ownName) : len(encoded)-len(ownName)]
	require.Equal(t, []byte{1, 0, 2, 7, 8, 0xff, 0, 1, 9}, added)

	parsed, err := ParseWorkerAddress(encoded)
	require.NoError(t, err)
	for i, e := range parsed.Entries {
		require.Equal(t, w.Entries[i].SecondDevice, e.SecondDevice)
	}
	for n := 1; n < len(added); n++ {
		require.False(t, parseSecondDevices(added[:n], parsed.Entries))
	}
}
