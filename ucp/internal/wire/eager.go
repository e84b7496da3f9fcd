package wire

// The ids of messages that carry their data (src/ucp/tag/eager.h, src/ucp/core/ucp_am.h).
const (
	IDTag          = 2
	IDTagFirst     = 3
	IDTagMore      = 4
	IDTagSync      = 6
	IDTagSyncFirst = 7
	IDTagSyncAck   = 8
	IDStream       = 15
	IDActive       = 23
	IDActiveFirst  = 24
	IDActiveMore   = 25
	IDActiveReply  = 26
)

// The most that the headers and footers of these messages take.
const (
	TagHeader      = 8
	TagFirstHeader = 24
	ActiveOverhead = 16
	// ActiveFirstOverhead and ActiveMoreOverhead are for an active message in parts.
	ActiveFirstOverhead = 32
	ActiveMoreOverhead  = 24
	StreamHeader        = 8
)

// Delivers reports whether a message is part of one that a user sent, so that a
// flush must see it arrive. Emulated RMA is acknowledged instead.
func Delivers(id uint8) bool {
	return id >= IDTag && id <= IDATP || id >= IDActive && id <= IDActiveReply
}

// Envelope is what a receiver knows of a message before its payload.
type Envelope struct {
	Active bool
	Tag    uint64 // or the id of an active message
	Header []byte // of an active message
	Length uint64
}

const wantsReply = 1

func replyFlag(reply bool) uint64 { return uint64(flag(reply, wantsReply)) }

// word is the tag, or UCX's header of an active message, which has the same size.
func (v *Envelope) word(flags uint64) uint64 {
	if !v.Active {
		return v.Tag
	}
	return v.Tag | flags<<16 | uint64(len(v.Header))<<32
}

// splitActive reads that word, and takes the user's header off the end of rest.
func (v *Envelope) splitActive(word uint64, rest []byte) (front []byte, ok bool) {
	n := uint64(len(rest)) - word>>32
	if n > uint64(len(rest)) {
		return nil, false
	}
	v.Active, v.Tag, v.Header = true, word&0xffff, rest[n:]
	return rest[:n], true
}

// Eager is a whole message, or the first part of one.
type Eager struct {
	Envelope
	Data    []byte
	Message uint64 // names the later parts, if there are any
	Sync    uint64 // the request to acknowledge on a match, or 0
}

// AppendTag encodes the header of [IDTag].
func AppendTag(b []byte, tag uint64) []byte { return le.AppendUint64(b, tag) }

// AppendTagFirst encodes the header of [IDTagFirst].
func AppendTagFirst(b []byte, tag, length, message uint64) []byte {
	return appendWords(b, tag, length, message)
}

// AppendActive encodes the header and the footer of a whole active message. C
// gives its handler an endpoint for the reply only if told which, as replyTo.
func (v *Envelope) AppendActive(header, footer []byte, replyTo uint64) (id uint8, _, _ []byte) {
	footer = append(footer, v.Header...)
	if replyTo == 0 {
		return IDActive, le.AppendUint64(header, v.word(0)), footer
	}
	return IDActiveReply, le.AppendUint64(header, v.word(wantsReply)), le.AppendUint64(footer, replyTo)
}

// ActiveParts is an eager active message that takes several packets.
type ActiveParts struct {
	Envelope
	Message, Endpoint uint64
	// Reply has C give its handler the endpoint.
	Reply bool
}

// Room returns how much of the payload fits the part at offset, in a packet of the given size.
func (m *ActiveParts) Room(offset, packet int) int {
	if offset == 0 {
		return packet - ActiveFirstOverhead - len(m.Header)
	}
	return packet - ActiveMoreOverhead
}

// Append encodes the header and the footer of the part at offset.
func (m *ActiveParts) Append(header, footer []byte, offset int) (id uint8, _, _ []byte) {
	if offset > 0 {
		return IDActiveMore, appendWords(header, uint64(offset)), appendWords(footer, m.Message, m.Endpoint)
	}
	footer = appendWords(append(footer, m.Header...), m.Message, m.Endpoint, m.Length)
	return IDActiveFirst, appendWords(header, m.word(replyFlag(m.Reply))), footer
}

// ParseTag reads [IDTag].
func ParseTag(b []byte) (tag uint64, data []byte, ok bool) {
	if len(b) < TagHeader {
		return 0, nil, false
	}
	return le.Uint64(b), b[TagHeader:], true
}

// ParseActive reads [IDActive].
func ParseActive(b []byte) (id uint16, header, data []byte, ok bool) {
	word, rest, ok := ParseTag(b)
	if n := uint64(len(rest)) - word>>32; ok && n <= uint64(len(rest)) {
		return uint16(word), rest[n:], rest[:n], true
	}
	return 0, nil, nil, false
}

// ParseEager reads any message that opens an eager one.
func ParseEager(id uint8, b []byte) (m Eager, ok bool) {
	r := reader{rest: b}
	m.Tag = r.u64()
	switch id {
	case IDTagFirst, IDTagSyncFirst:
		m.Length, m.Message = r.u64(), r.u64()
	case IDActiveFirst:
		footer := r.tail(24)
		m.Message, _, m.Length = footer.u64(), footer.u64(), footer.u64()
	case IDActiveReply:
		r.tail(8)
	}
	m.Data, ok = r.rest, true
	switch id {
	case IDTagSync, IDTagSyncFirst:
		_, m.Sync = r.u64(), r.u64()
		m.Data = r.rest
	case IDActive, IDActiveFirst, IDActiveReply:
		m.Data, ok = m.splitActive(m.Tag, r.rest)
	}
	if id != IDTagFirst && id != IDTagSyncFirst && id != IDActiveFirst {
		m.Length = uint64(len(m.Data))
	}
	return m, ok && !r.short && m.Length >= uint64(len(m.Data)) && m.Length <= maxLength
}

// Part is data at an offset. [IDTagMore] and [IDActiveMore] name a message, and
// [IDData] and [IDGetReply] the receiver's request.
type Part struct{ Of, Offset uint64 }

// PartHeader is the size of a [Part].
const PartHeader = 16

// Append encodes the header, which is the same for all but [IDActiveMore].
func (m Part) Append(b []byte) []byte { return appendWords(b, m.Of, m.Offset) }

// ParsePart also returns the data.
func ParsePart(id uint8, b []byte) (m Part, data []byte, ok bool) {
	r := reader{rest: b}
	if id == IDActiveMore {
		footer := r.tail(16)
		m = Part{Of: footer.u64(), Offset: r.u64()}
	} else {
		m = Part{Of: r.u64(), Offset: r.u64()}
	}
	return m, r.rest, !r.short
}

// AppendSyncAck encodes [IDTagSyncAck].
func AppendSyncAck(b []byte, request uint64) []byte { return append(le.AppendUint64(b, request), 0) }

// AppendStream encodes the header of [IDStream].
func AppendStream(b []byte, endpoint uint64) []byte { return le.AppendUint64(b, endpoint) }

// ParseStream reads [IDStream].
func ParseStream(b []byte) (endpoint uint64, data []byte, ok bool) { return ParseTag(b) }
