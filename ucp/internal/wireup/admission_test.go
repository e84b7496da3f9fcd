package wireup

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProofCoversEverything(t *testing.T) {
	base := Admission{Secret: []byte("s"), Worker: [2]uint64{1, 2}}
	base.Draw(Initiator)
	base.Draw(Responder)
	proof := base.Prove(Initiator, 0)
	require.True(t, base.Check(Initiator, 0, proof))
	require.False(t, base.Check(Responder, 0, proof))
	require.False(t, base.Check(Initiator, 1, proof))
	for i, change := range []func(*Admission){
		func(a *Admission) { a.Token[0]++ },
		func(a *Admission) { a.Secret = nil },
		func(a *Admission) { a.Worker[Initiator]++ },
		func(a *Admission) { a.Worker[Responder]++ },
		func(a *Admission) { a.Draw(Initiator) },
		func(a *Admission) { a.Draw(Responder) },
	} {
		other := base
		change(&other)
		require.False(t, other.Check(Initiator, 0, proof), "change %d", i)
	}
}
