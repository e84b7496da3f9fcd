//go:build interop

package interop_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// oldProtocols are C's default up to 1.15.
const oldProtocols = "UCX_PROTO_ENABLE=n"

// decline has each side take less than the other has sent, which must end both sends.
func (s *session) decline(size int) {
	data := pattern(size, 0)
	s.command(tagDecline)
	s.sendTag(tagEcho, data)
	s.NoError(s.ep.SendActive(s.ctx, amEcho, words(0, 0), data))
	s.recvTag(tagEchoed, 0)

	s.sendTag(tagEcho, data)
	_, err := s.worker.RecvTag(s.ctx, tagEchoed, ucp.ExactMask, make([]byte, size-1))
	s.ErrorIs(err, ucs.ErrTruncated)
	s.NoError(s.ep.SendActive(s.ctx, amEcho, words(0, 0), data))
	m, err := s.worker.RecvActive(s.ctx, amEchoed, nil, nil)
	s.NoError(err)
	s.NoError(m.Close())
}

func withDatatype(t *testing.T, n network, datatype string) {
	t.Run(datatype, func(t *testing.T) {
		if datatype != "contiguous" {
			n.cArgs = []string{"-D", datatype}
		}
		p, s := serving(t, n, options(n, withThreshold), ucp.CErrorModeNone)
		s.decline(8)
		s.decline(n.largest)
		s.exercise(true)
		s.NoError(s.ep.Close())
		p.passes()
	})
}

func TestDatatypes(t *testing.T) {
	for name, env := range map[string][]string{"DefaultProtocols": nil, "OldProtocols": {oldProtocols}} {
		t.Run(name, func(t *testing.T) {
			for _, datatype := range []string{"contiguous", "iov", "generic"} {
				withDatatype(t, quickLoopback.withC(env...), datatype)
			}
		})
	}
}

// Our RTS has a key there, which C cannot use for such a buffer.
func TestSoftnicDatatypes(t *testing.T) {
	n := softnic(t, "rc_mlx5", infiniBand)
	withDatatype(t, n, "generic")
	withDatatype(t, n.withC(oldProtocols), "iov")
}
