package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFurtherDevices(t *testing.T) {
	devices, none := [][]byte{nil, {7, 8}, {7, 8}, nil, {9}}, make([][]byte, 5)
	const list = "\x00\x02\x07\x08\xff\x00\x01\x09"
	for want, c := range map[string]struct{ second, linkLocal [][]byte }{
		"\x01" + list:                 {devices, none},
		"\x02" + list:                 {none, devices},
		"\x01" + list + "\x02" + list: {devices, devices},
	} {
		w := WorkerAddress{Address: Address{Entries: make([]Entry, 5)}}
		plain := w.Encode()
		for i := range w.Entries {
			w.Entries[i].SecondDevice, w.Entries[i].LinkLocalDevice = c.second[i], c.linkLocal[i]
		}
		encoded := w.Encode()
		added := encoded[len(plain)-len(ownName) : len(encoded)-len(ownName)]
		require.Equal(t, []byte(want), added)

		parsed, err := ParseWorkerAddress(encoded)
		require.NoError(t, err)
		for i, e := range parsed.Entries {
			require.Equal(t, c.second[i], e.SecondDevice)
			require.Equal(t, c.linkLocal[i], e.LinkLocalDevice)
		}
		for n := 1; n < len(added); n++ {
			require.Equal(t, n == 1+len(list), parseFurtherDevices(added[:n], parsed.Entries), "only between two lists")
		}
	}
}
