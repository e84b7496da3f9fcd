package wireup

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/uct"
)

func TestStrangersAreBounded(t *testing.T) {
	h := coretest.New(t, nil)
	w := New(h.Worker, nil, new(History))
	for range 2 { // those that leave make room
		h.Do(func() {
			var lanes []uct.Handler
			for range MaxStrangers {
				lanes = append(lanes, w.Accept(h.Ifaces[0], new(coretest.Conn)))
			}
			require.NotContains(t, lanes, nil)
			require.Nil(t, w.Accept(h.Ifaces[0], new(coretest.Conn)))
			for _, l := range lanes {
				l.Failed(io.EOF)
			}
		})
	}
	require.Zero(t, h.Stats().FailedEndpoints, "a stranger is no endpoint")
}
