package tcp

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// The framing is that of UCX's uct/tcp/tcp.h. A dialer starts with magic. After
// that each frame is id:1 length:4 body, and ids up to 31 are messages.
const (
	magic       = 0xcafebabe12345678
	frameHeader = 5
	// maxMessage is what C takes with its default UCX_TCP_RX_SEG_SIZE.
	maxMessage = 64 << 10
	// maxControl bounds the frames of a handshake.
	maxControl = 64

	idConnect   = 32 // event:4, and for a request flags:1 number:8 sockaddr
	idPut       = 33 // address:8 length:8 serial:4, with the bytes after the frame; with length 0, a flush
	idPutAck    = 34 // serial:4
	idKeepalive = 35 // C ignores the body, so it carries our greeting

	eventRequest = 1
	eventAck     = 2
	eventFin     = 4

	requestPaired = 1 // the number is an endpoint's key
	putLength     = 20
)

// greetingTag, with its version, precedes the id of the interface that was dialed.
const greetingTag = "ucxgo\x01"

func appendHeader(b []byte, id uint8, length int) []byte {
	return le.AppendUint32(append(b, id), uint32(length))
}

func appendWord(b []byte, id uint8, word uint32) []byte {
	return le.AppendUint32(appendHeader(b, id, 4), word)
}

func appendFlush(b []byte, serial uint32) []byte {
	var addressAndLength [16]byte
	return le.AppendUint32(append(appendHeader(b, idPut, putLength), addressAndLength[:]...), serial)
}

func appendGreeting(b []byte, id uint64) []byte {
	return le.AppendUint64(append(appendHeader(b, idKeepalive, len(greetingTag)+8), greetingTag...), id)
}

func parseGreeting(b []byte) (id uint64, ok bool) {
	if len(b) < len(greetingTag)+8 || string(b[:len(greetingTag)]) != greetingTag {
		return 0, false
	}
	return le.Uint64(b[len(greetingTag):]), true
}

// request opens a connection.
type request struct {
	paired bool
	number uint64
	from   netip.AddrPort // where the sender listens
}

const requestHead = 13

// sockaddrLayout gives the length of a sockaddr, and where its IP is.
func sockaddrLayout(v4 bool) (length, from, to int) {
	if v4 {
		return unix.SizeofSockaddrInet4, 4, 8
	}
	return unix.SizeofSockaddrInet6, 8, 24
}

func (r request) append(b []byte) []byte {
	length, ip, _ := sockaddrLayout(r.from.Addr().Is4())
	sockaddr := make([]byte, length)
	sockaddr[0] = family(r.from.Addr())
	be.PutUint16(sockaddr[2:], r.from.Port())
	copy(sockaddr[ip:], r.from.Addr().AsSlice())
	var flags byte
	if r.paired {
		flags = requestPaired
	}
	b = le.AppendUint32(appendHeader(b, idConnect, requestHead+length), eventRequest)
	return append(le.AppendUint64(append(b, flags), r.number), sockaddr...)
}

func parseRequest(b []byte, v4 bool) (request, bool) {
	length, from, to := sockaddrLayout(v4)
	if len(b) != requestHead+length {
		return request{}, false
	}
	sockaddr := b[requestHead:]
	ip, _ := netip.AddrFromSlice(sockaddr[from:to])
	return request{
		paired: b[4]&requestPaired != 0, number: le.Uint64(b[5:]), from: netip.AddrPortFrom(ip, be.Uint16(sockaddr[2:])),
	}, sockaddr[0] == family(ip)
}
