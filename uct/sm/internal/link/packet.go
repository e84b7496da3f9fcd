package link

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"

	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// version covers the packets, the ring and the layout of the shared memory.
const version = 1

// A packet starts with its kind. Numbers are little-endian.
const (
	kindHello  = 'H' // the dialer's first: version, ring size (4); brings the memfd
	kindRefuse = 'R' // the reply to a hello that is not taken: status
	kindBell   = 'B' // look at the rings
	kindQuery  = 'Q' // base (8), length (8), key (8), access
	kindAnswer = 'A' // to the oldest query: status, guard (4), address (8); brings files
	kindPass   = 'P' // only on a passed link; brings the socket of another

	helloSize  = 6
	refuseSize = 2
	querySize  = 26
	answerSize = 14
	maxPacket  = 32
	maxFiles   = 2
)

// A status says why a hello or a query was turned down.
const (
	statusOK = iota
	statusAccess
	statusLimit
	statusVersion
)

var errGarbage = fmt.Errorf("%w: it sent a packet that breaks the protocol", ucs.ErrPeerFailed)

func statusError(status byte) error {
	switch status {
	case statusOK:
		return nil
	case statusAccess:
		return fmt.Errorf("%w: the owner has closed the region, or never had it", ucs.ErrRevoked)
	case statusLimit:
		return fmt.Errorf("%w: the peer is out of descriptors or address space; raise its ulimit -n or -v", ucs.ErrExhausted)
	case statusVersion:
		return fmt.Errorf("%w: the peer does not speak version %d of shared memory", ucs.ErrRejected, version)
	}
	return fmt.Errorf("%w: the peer refuses with the unknown status %d", ucs.ErrRejected, status)
}

func helloPacket(ringSize int) []byte {
	return binary.LittleEndian.AppendUint32([]byte{kindHello, version}, uint32(ringSize))
}

func parseHello(p []byte) (ringSize int, ok bool) {
	if len(p) != helloSize || p[0] != kindHello || p[1] != version {
		return 0, false
	}
	size := binary.LittleEndian.Uint32(p[2:])
	return int(size), size >= ring.MinSize && size <= ring.MaxSize && bits.OnesCount32(size) == 1
}

// Query asks an owner for a region.
type Query struct {
	Base, Length, Key uint64
	Access            uct.Access
}

func (q Query) packet() []byte {
	p := binary.LittleEndian.AppendUint64([]byte{kindQuery}, q.Base)
	p = binary.LittleEndian.AppendUint64(p, q.Length)
	p = binary.LittleEndian.AppendUint64(p, q.Key)
	return append(p, byte(q.Access))
}

func parseQuery(p *[querySize]byte) Query {
	le := binary.LittleEndian
	return Query{le.Uint64(p[1:]), le.Uint64(p[9:]), le.Uint64(p[17:]), uct.Access(p[25])}
}

// Grant is an owner's yes. Whoever is handed one keeps none of its files.
type Grant struct {
	Guard   uint32     // an index into the owner's guard table
	Address uint64     // of the region: in the owner for cma, and in its file for shm
	Files   []*os.File // at most two
}

func answerPacket(status byte, g Grant) []byte {
	p := binary.LittleEndian.AppendUint32([]byte{kindAnswer, status}, g.Guard)
	return binary.LittleEndian.AppendUint64(p, g.Address)
}

func parseAnswer(p *[answerSize]byte, files []*os.File) (Grant, error) {
	return Grant{binary.LittleEndian.Uint32(p[2:]), binary.LittleEndian.Uint64(p[6:]), files}, statusError(p[1])
}
