package wireup

import (
	"encoding/binary"
	"slices"

	"github.com/ucxgo/ucxgo/ucs/job"
)

// digestSize keeps a Request small. Credentials sort jobs, and admit nobody.
const digestSize = 4

// Digests stands for RDMA credentials in one wireup. They leave before the other
// side has proved itself, and tell nothing to one that lacks the token or secret.
func (a *Admission) Digests(c *job.Credentials) (digests []byte) {
	key := a.Prove(credentialKey, 0)
	digest := func(data []byte) {
		sum := mac(key[:], data)
		digests = append(digests, sum[:digestSize]...)
	}
	add := func(kind byte, value uint32) { digest(binary.LittleEndian.AppendUint32([]byte{kind}, value)) }
	if c.Cookie != nil {
		add('c', *c.Cookie)
	}
	for _, vni := range c.VNIs {
		add('v', uint32(vni))
	}
	if len(digests) > 0 && c.Allocation != "" {
		digest([]byte("a" + c.Allocation))
	}
	return digests
}

// Parted reports whether both sides have credentials, and share none.
func (a *Admission) Parted(c *job.Credentials, peer []byte) bool {
	own := a.Digests(c)
	for ours := range slices.Chunk(own, digestSize) {
		for theirs := range slices.Chunk(peer, digestSize) {
			if slices.Equal(ours, theirs) {
				return false
			}
		}
	}
	return len(own) > 0 && len(peer) > 0
}
