package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

func TestATransferCanFail(t *testing.T) {
	data := pattern(written)
	require.NoError(t, verify("get", data, written))
	require.Error(t, verify("get", data, initial))
	data[transferSize-1]++
	require.ErrorContains(t, verify("get", data, written), "at byte 65535")

	rc := trial{Lane: "rc_verbs/rxe0:1"}
	require.ErrorContains(t, rc.onLane(ucp.Plan{Lanes: []string{"ud_verbs/rxe0:1"}}, nil), "takes ud_verbs")
}
