package adapter

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func FuzzParseAddress(f *testing.F) {
	for _, gid := range []verbs.GID{{0xfe, 0x80, 15: 1}, {0xfe, 0xc0, 7: 3, 15: 1}, {10: 0xff, 0xff, 192, 0, 2, 1}} {
		f.Add(Address{GID: gid, LID: 7, PKey: defaultPKey, Type: verbs.IB, MTU: verbs.MTU4096}.Encode())
		f.Add(Address{GID: gid, PKey: 1, Type: verbs.RoCEv2, MTU: verbs.MTU256}.Encode())
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		_, err := ParseKey(b)
		require.Equal(t, len(b) == keySize, err == nil)
		a, size, err := ParseAddress(b)
		if err != nil {
			require.ErrorIs(t, err, ucs.ErrInvalid)
			return
		}
		_, _, err = ParseAddress(b[:size-1])
		require.ErrorIs(t, err, ucs.ErrInvalid)
		again, _, err := ParseAddress(a.Encode())
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}
