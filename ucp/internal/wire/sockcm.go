package wire

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
)

// Frames on a listener's control socket (src/uct/tcp/tcp_sockcm_ep.c) are
// length:8 status:1 padding:7 and data.
const (
	frameHeader    = 16
	statusRejected = 256 - 23

	// MaxFrame is the most data that C UCX puts into a frame.
	MaxFrame = 2048
	// MaxNativeFrame leaves room for a worker address.
	MaxNativeFrame = math.MaxUint16
)

// Frame is a message on a control socket.
type Frame struct {
	Rejected bool
	Data     []byte
}

// Append encodes the frame.
func (f Frame) Append(b []byte) []byte {
	return append(appendWords(b, uint64(len(f.Data)), uint64(flag(f.Rejected, statusRejected))), f.Data...)
}

// ReadFrame reads one frame of at most limit bytes, and nothing beyond it.
func ReadFrame(r io.Reader, limit int) (Frame, error) {
	var head [frameHeader]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return Frame{}, err
	}
	length := le.Uint64(head[:])
	if length > uint64(limit) {
		return Frame{}, errNotSockcm
	}
	var data bytes.Buffer // grows with what comes, not with what is announced
	_, err := io.CopyN(&data, r, int64(length))
	return Frame{Rejected: head[8] != 0, Data: data.Bytes()}, err
}

var errNotSockcm = fmt.Errorf("%w: the peer does not speak the protocol of UCX's listeners", ucs.ErrInvalid)

// MaxHello is the longest hello of a client.
const MaxHello = 1024

// ClientTrailer is what a ucxgo client adds to its greeting.
type ClientTrailer struct {
	Nonce Nonce
	Hello []byte // the first release sends none, and ignores it
}

// Append encodes the trailer's part.
func (t *ClientTrailer) Append(b []byte) []byte {
	return append(le.AppendUint16(append(b, t.Nonce[:]...), uint16(len(t.Hello))), t.Hello...)
}

// ParseClientTrailer reads the result of [ParseTrailer].
func ParseClientTrailer(part []byte) (t ClientTrailer, ok bool) {
	r := reader{rest: part}
	copy(t.Nonce[:], r.bytes(len(t.Nonce)))
	if len(r.rest) > 0 {
		t.Hello = r.bytes(int(r.u16()))
	}
	return t, !r.short && len(t.Hello) <= MaxHello
}

// AppendTrailer ends a frame's data with a part that only ucxgo reads: a
// [ClientTrailer], a server's worker address, or why it rejects the client.
func AppendTrailer(b, part []byte) []byte {
	return append(append(le.AppendUint16(append(b, part...), uint16(len(part))), Version), ownName...)
}

// ParseTrailer returns that part, if a ucxgo worker sent the data. Later
// versions may only add to its end.
func ParseTrailer(data []byte) (part []byte, ok bool) {
	data, ok = bytes.CutSuffix(data, []byte(ownName))
	r := reader{rest: data}
	end := r.tail(3)
	all := r.tail(int(end.u16()))
	return all.rest, ok && !r.short && end.u8() > 0
}

// Invitation is a ucxgo server's answer to a client that it admits. The flags stand ahead of the
// trailer, where the first release does not look.
type Invitation struct {
	Address []byte
	// Current is set by all but the first release, which reads no more from the connection.
	Current bool
	// Passes is set if the server takes sockets that are passed over the connection, and Carries if
	// the connection itself may become a lane.
	Passes, Carries bool
}

// Append encodes the invitation as a frame's data.
func (v *Invitation) Append(b []byte) []byte {
	return AppendTrailer(append(b, flag(v.Current, 1)|flag(v.Passes, 2)|flag(v.Carries, 4)), v.Address)
}

// ParseInvitation reads a frame's data, of which address is the result of [ParseTrailer].
func ParseInvitation(data, address []byte) Invitation {
	var flags byte
	if len(data) > len(address)+len(AppendTrailer(nil, nil)) {
		flags = data[0]
	}
	return Invitation{Address: address, Current: flags&1 != 0, Passes: flags&2 != 0, Carries: flags&4 != 0}
}

// PassedMark is set in the byte with which a client passes a socket. The other bits are the entry
// of the server's address that it is for. Any other byte begins the data of a lane.
const PassedMark = 0x80

// Greeting is the data of the first frame in each direction (src/ucp/wireup/wireup_cm.c).
type Greeting struct {
	Endpoint   uint64
	Compact    bool // version 2 of the format, in which a server must then answer
	PeerErrors bool // the error mode
	// Lane is a tcp interface with one endpoint address, and no device address.
	// It is nil if the sender offers none.
	Lane *Entry
}

const (
	compactGreeting = 1 << 5
	addressFollows  = 2
	// The lengths of tcp's interface and endpoint addresses.
	tcpInterface, tcpEndpoint = 2, 10
)

// Append encodes the greeting.
func (g *Greeting) Append(b []byte) []byte {
	b = append(le.AppendUint64(b, g.Endpoint), flag(g.Compact, compactGreeting)|flag(g.PeerErrors, 1))
	if !g.Compact {
		b = append(b, addressFollows, 0)
	}
	b = append(b, 0)
	if g.Lane == nil { // an address without a worker id
		return append(b, noDevices)
	}
	// Some releases expect a resource index here, and some do not. The former take
	// the length byte for one, and this extra byte for the length. The latter get
	// a longer interface address, which they never use.
	entry := *g.Lane
	entry.Interface = slices.Concat([]byte{tcpInterface | last | hasEndpoints}, entry.Interface[:tcpInterface])
	return entry.append(append(b, entry.Domain, last), Exported, true)
}

// ParseGreeting reads a greeting of any release.
func ParseGreeting(b []byte) (*Greeting, error) {
	r := reader{rest: b}
	g := &Greeting{Endpoint: r.u64()}
	head := r.u8()
	g.Compact, g.PeerErrors = head>>5 == 1, head&1 != 0
	if head>>5 > 1 || !g.Compact && r.u16()&0xff != addressFollows || r.short {
		return nil, errNotSockcm
	}
	valid := false
	for _, layout := range []Layout{InWireup, Exported} {
		a, _, err := ParseAddress(r.rest, layout)
		valid = valid || err == nil
		for _, e := range a.Entries {
			if e.Name == NameChecksum("tcp") && len(e.Interface) == tcpInterface &&
				len(e.Endpoints) > 0 && len(e.Endpoints[0].Address) == tcpEndpoint {
				g.Lane = &e
				return g, nil
			}
		}
	}
	if !valid {
		return nil, errNotSockcm
	}
	return g, nil
}
