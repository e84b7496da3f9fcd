package ibmock

import (
	"fmt"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type ringAH struct {
	*addressHandle
	vector [vectorBytes]byte
}

func (r *ringQueues) CreateAH(attr verbs.AHAttr) (verbs.AH, error) {
	plain, err := r.device.CreateAH(attr)
	if err != nil {
		return nil, err
	}
	h := &ringAH{}
	h.addressHandle, _ = plain.(*addressHandle)
	h.vector = vectorOf(&h.path)
	r.device.fabric.mu.Lock()
	defer r.device.fabric.mu.Unlock()
	r.paths[keyOf(h.path.port, h.vector[:])] = &h.path
	return h, nil
}

// vectorKey is the part of an address vector that comes from its handle.
type vectorKey struct {
	port  *port
	bytes [vectorBytes - 12]byte
}

func keyOf(p *port, vector []byte) vectorKey {
	return vectorKey{p, [vectorBytes - 12]byte(vector[12:])}
}

func (q *ringQP) decodeVector(w *work, vector []byte) error {
	w.qkey, w.destQP = be.Uint32(vector), be.Uint32(vector[8:])&mask24
	if vector[8] != 0x80 {
		return fmt.Errorf("byte 8 of its address vector is %#02x, not 0x80 for the long form", vector[8])
	}
	if w.path = q.queues.paths[keyOf(q.engine.port, vector)]; w.path == nil {
		return fmt.Errorf("its address vector %x is from no handle of this port", vector[:vectorBytes])
	}
	return nil
}

// vectorOf is mlx5_wqe_av, without the qkey and the QP.
func vectorOf(p *path) (v [vectorBytes]byte) {
	if p.Global {
		v[26], v[27] = p.TrafficClass, p.HopLimit
		be.PutUint32(v[28:], uint32(p.GIDIndex&0xff)<<20|p.FlowLabel)
		copy(v[32:], p.GID[:])
	}
	if p.port.attr.LinkLayer != verbs.Ethernet {
		v[12] = p.SL
		be.PutUint16(v[14:], p.LID)
		if p.Global {
			v[28] |= 0x40
		}
		return v
	}
	v[12], v[20] = p.SL&7<<1, 0x02 // and a local MAC address
	copy(v[22:26], p.GID[12:])
	if p.source.kind == verbs.RoCEv2 {
		be.PutUint16(v[14:], p.LID|0xc000)
	}
	return v
}
