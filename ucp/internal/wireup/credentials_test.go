package wireup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs/job"
)

func TestDigestsDependOnWhatAStrangerLacks(t *testing.T) {
	c := &job.Credentials{Cookie: new(uint32(7)), VNIs: []uint16{8}}
	var a Admission
	token, secret, nonce := a, a, a
	token.Token[0], secret.Secret, nonce.Nonce[Initiator][0] = 1, []byte("s"), 1
	require.False(t, a.Parted(c, a.Digests(c)))
	for _, other := range []Admission{token, secret, nonce} {
		require.True(t, other.Parted(c, a.Digests(c)))
	}
}
