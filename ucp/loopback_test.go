package ucp_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestClosingOneRegionSparesAtomicsOnAnother(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	fabric.SetFaults(ibmock.Faults{Delay: 200 * time.Microsecond})
	a, b := fabric.NewNode(options(true, "UCX_TLS=ud_v")), fabric.NewNode(options(true, "UCX_TLS=rc_v,ud_v"))
	ep := a.Connect(b)
	kept := a.Import(ep, b.Alloc(64, readWrite))
	for i := range 400 {
		doomed := b.Alloc(64, readWrite)
		r := a.Import(ep, doomed)
		first, err := r.StartAtomic32(0, ucp.OpAdd, 1)
		require.NoError(t, err)
		second, err := kept.StartAtomic32(0, ucp.OpAdd, 1)
		require.NoError(t, err)
		time.Sleep(time.Duration(i%40) * 100 * time.Microsecond)
		require.NoError(t, doomed.Close())
		_, err = first.Wait(t.Context())
		require.True(t, err == nil || errors.Is(err, ucs.ErrAccess), err)
		_, err = second.Wait(t.Context())
		require.NoError(t, err, "round %d", i)
	}
}
