package rc

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/uctext/cform"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

// Among ucxgo workers, rc_mlx5 has the form of rc_verbs, as it had in the first release. C's
// rc_mlx5 leaves room for tag matching by the adapter, in three places (UCX's rc_mlx5.h):
//
//	interface   matches_tags:1
//	endpoint    qpn:3 tag_qpn:3 atomic_mr_id:1, and with DEVX flags:1 flush_rkey_high:2
//	message     noTag:1, and then the first byte and the rest as in rc_verbs
//
// The flags are those of rc_verbs.
const (
	noTag           = 0
	mlx5AddressSize = 7
)

var _ cform.Interface = (*iface)(nil)

var errMatchesTags = errors.New("the peer has UCX_RC_MLX5_TM_ENABLE=y, and ucxgo lacks tag matching by the adapter")

// AddressForC implements [cform.Interface].
func (i *iface) AddressForC() uct.Address {
	a := i.Address()
	if i.variant.rings {
		a.Interface = []byte{0}
	}
	return a
}

func (i *iface) matchesTags(peer uct.Address) bool {
	return i.variant.rings && len(peer.Interface) > 0 && peer.Interface[0] != 0
}

// NewEndpointForC implements [cform.Interface].
func (i *iface) NewEndpointForC(h uct.Handler) (uct.PairedEndpoint, error) {
	e, err := i.newEndpoint(h)
	if err != nil {
		return nil, err
	}
	e.forC, e.tagged = true, i.variant.rings
	return e, nil
}

// encodeForC also tells C a flush key, unless that is [adapter.NoKey].
func (a address) encodeForC(mlx5 bool, flushKey uint32) []byte {
	var flags byte
	if flushKey != adapter.NoKey {
		flags = hasAtomicMR | noAtomicOffset
	}
	id, high := byte(flushKey>>8), uint16(flushKey>>16)
	if mlx5 {
		b := append(binary.LittleEndian.AppendUint32(nil, a.qp), 0, 0, id, flags)
		return binary.LittleEndian.AppendUint16(b, high)
	}
	b := binary.LittleEndian.AppendUint32(nil, a.qp<<8|hasExtension|uint32(flags))
	if flags != 0 {
		b = binary.LittleEndian.AppendUint16(append(b, id), high)
	}
	return a.appendExtension(b)
}

// parseMLX5Address reads an endpoint address of C's rc_mlx5.
func parseMLX5Address(b []byte) (address, error) {
	var flags byte
	if len(b) > mlx5AddressSize {
		flags = b[mlx5AddressSize]
	}
	if len(b) < mlx5AddressSize || flags&hasAtomicMR != 0 && len(b) < mlx5AddressSize+3 {
		return address{}, errDamagedAddress(b)
	}
	a, id := addressOfC(binary.LittleEndian.Uint32(b)&(1<<24-1)), b[mlx5AddressSize-1]
	if flags&hasAtomicMR != 0 {
		a.flushKey = flushKeyOfC(id, b[mlx5AddressSize+1:])
	}
	if flags&noAtomicOffset == 0 {
		a.atomicOffset = 8 * uint16(id)
	}
	return a, nil
}

// addressOfC has what holds for a C peer that says nothing but its QP.
func addressOfC(qp uint32) address {
	return address{qp: qp, flushKey: adapter.NoKey, segment: ucxSegment, reads: 255}
}

func flushKeyOfC(id byte, high []byte) uint32 {
	return uint32(binary.LittleEndian.Uint16(high))<<16 | uint32(id)<<8
}

func errDamagedAddress(b []byte) error {
	return fmt.Errorf("%w: the RC endpoint address %x is damaged", ucs.ErrInvalid, b)
}

// framing is how many bytes come before a message's header.
func (e *endpoint) framing() int {
	if e.tagged {
		return 2
	}
	return 1
}

// addTagged is [adapter.WorkQueue.AddSend] for a tagged endpoint.
func (e *endpoint) addTagged(id uint64, first byte, header, payload []byte) {
	s := &e.iface.tx
	s.header = append(append(s.header[:0], first), header...)
	e.work.AddSend(id, noTag, s.header, payload)
}

// untag returns a message from its first byte on. C leaves the byte before that unset in some builds.
func (e *endpoint) untag(message []byte) []byte {
	if e.tagged && len(message) > 0 {
		return message[1:]
	}
	return message
}
