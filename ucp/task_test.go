package ucp_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStartShutdownIsHarmlessAfterTheWorkerHasClosed(t *testing.T) {
	a := newNode(t, false)
	ep := a.Connect(newNode(t, false))
	require.NoError(t, a.Worker.Close())
	require.NoError(t, ep.Shutdown(t.Context()))
	req, err := ep.StartShutdown()
	require.NoError(t, err)
	require.NoError(t, req.Wait(t.Context()))
}
