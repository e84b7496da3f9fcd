package wireup

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// Role is a side of a wireup. A proof for one is worthless as the other's.
type Role byte

// The roles.
const (
	Initiator Role = iota
	Responder
	// The proofs of these are keys, and are never sent.
	credentialKey
	repairKey
)

// Admission is what both sides of one wireup know. Worker and Nonce are indexed
// by role; Token is the responder's.
type Admission struct {
	Token  wire.Token
	Secret []byte
	Worker [2]uint64
	Nonce  [2]wire.Nonce
}

// Draw picks the nonce of a role.
func (a *Admission) Draw(role Role) wire.Nonce {
	rand.Read(a.Nonce[role][:])
	return a.Nonce[role]
}

// Prove shows that role holds the token and the secret. The proof is good for
// one lane of this wireup only.
func (a *Admission) Prove(role Role, lane uint8) wire.Proof {
	message := append([]byte("ucxgo admission"), byte(role), lane)
	for i := range a.Worker {
		message = append(binary.LittleEndian.AppendUint64(message, a.Worker[i]), a.Nonce[i][:]...)
	}
	return mac(a.Token[:], append(message, a.Secret...))
}

// Check reports whether proof is that of role for lane.
func (a *Admission) Check(role Role, lane uint8, proof wire.Proof) bool {
	want := a.Prove(role, lane)
	return hmac.Equal(want[:], proof[:])
}

func mac(key, message []byte) wire.Proof {
	h := hmac.New(sha256.New, key)
	h.Write(message)
	return wire.Proof(h.Sum(nil))
}
