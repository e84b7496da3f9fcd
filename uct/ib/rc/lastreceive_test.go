package rc

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAwaitLastReceive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lastReceives
		waited := func(qp uint32) time.Duration {
			start := time.Now()
			l.await(qp)
			return time.Since(start)
		}
		for qp := range uint32(5) {
			l.expect(qp)
		}
		l.arrived(0)
		require.Zero(t, waited(0), "the QP broke before Close")
		time.AfterFunc(time.Millisecond, func() { l.arrived(1) })
		require.Equal(t, time.Millisecond, waited(1))
		require.Equal(t, closeWait, waited(2))
		require.Zero(t, waited(3), "the device has gone silent")
		l.arrived(99)
		require.Equal(t, closeWait, waited(4))
	})
}
