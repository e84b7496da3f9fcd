package ibmock_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestCQOverrun(t *testing.T) {
	_, a, _ := roce(t, verbs.RC)
	cq := owned(t, must(a.device.CreateCQ(2, nil)))
	qp := owned(t, must(a.device.CreateQP(verbs.QPInit{Type: verbs.UD, SendCQ: cq, RecvCQ: cq, QPLimits: verbs.QPLimits{Receives: 8}})))
	require.NoError(t, qp.Modify(&verbs.QPAttr{State: verbs.StateInit, Port: 1}, verbs.AttrState|verbs.AttrPKeyIndex|verbs.AttrPort|verbs.AttrQKey))
	require.NoError(t, qp.Modify(&verbs.QPAttr{State: verbs.StateError}, verbs.AttrState))
	polled := make([]verbs.Completion, 4)

	must(qp.PostRecv(make([]verbs.RecvRequest, 2))) // each is flushed at once
	require.Equal(t, 2, must(cq.Poll(polled)))

	must(qp.PostRecv(make([]verbs.RecvRequest, 3)))
	_, err := cq.Poll(polled)
	require.ErrorIs(t, err, syscall.EOVERFLOW)
	require.Equal(t, verbs.EventCQError, (<-a.events).Type)
}
