package sm

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

// A packed key is the serial number of a registration. It is never 0, and a
// domain never uses one twice.
func packKey(serial uint64) []byte { return binary.LittleEndian.AppendUint64(nil, serial) }

// fileMark ends shm's key of a region in a program's file. The first release refuses such a key.
const fileMark = 'F'

// cutFileMark returns the key without its mark, and whether it had one.
func cutFileMark(key []byte) (rest []byte, marked bool) {
	if len(key) == 9 && key[8] == fileMark {
		return key[:8], true
	}
	return key, false
}

func parseKey(r uct.RemoteRegion) (link.Query, error) {
	if len(r.Key) != 8 {
		return link.Query{}, fmt.Errorf("%w: damaged key of %d bytes", ucs.ErrInvalid, len(r.Key))
	}
	return link.Query{Base: r.Base, Length: r.Length, Access: r.Access, Key: binary.LittleEndian.Uint64(r.Key)}, nil
}

// grants reports whether r is the region that q describes. Its base is the secret.
func grants(r *uct.Region, q link.Query) bool {
	return r.Access != 0 && q.Base == r.Base && q.Length <= uint64(len(r.Data)) && q.Access&^r.Access == 0
}

// locate returns the offset of size bytes at address in the region that q
// describes, if they are inside it and it has the rights.
func locate(q *link.Query, address uint64, size int, need uct.Access) (uint64, error) {
	offset := address - q.Base
	if offset > q.Length || uint64(size) > q.Length-offset || need&^q.Access != 0 {
		return 0, fmt.Errorf("%w: out of range, or the region lacks the right", ucs.ErrAccess)
	}
	return offset, nil
}

var (
	errRevoked    = fmt.Errorf("%w: the owner has closed the region", ucs.ErrRevoked)
	errForeignKey = fmt.Errorf("%w: the key is not imported on this endpoint", ucs.ErrInvalid)
)

// importing is the part of a key that asks the owner over a link.
type importing struct {
	query    link.Query
	pending  uct.Completion // nil once completed or cancelled
	granted  func(link.Grant) error
	withdraw func()
}

func (m *importing) start(l *link.Link, r uct.RemoteRegion, c uct.Completion, granted func(link.Grant) error) (err error) {
	if m.query, err = parseKey(r); err != nil {
		return err
	}
	m.pending, m.granted = c, granted
	m.withdraw, err = l.Ask(m.query, m)
	return err
}

func (m *importing) cancel() {
	if m.pending != nil {
		m.pending = nil
		m.withdraw()
	}
}

func (m *importing) Answered(g link.Grant, err error) {
	if m.pending == nil {
		return
	}
	if err == nil {
		err = m.granted(g)
	}
	// The link reports a failed peer itself.
	if !errors.Is(err, ucs.ErrPeerFailed) {
		m.pending.Complete(err)
	}
	m.pending = nil
}
