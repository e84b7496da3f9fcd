package peertest_test

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// step is one message of a script, or an action of the worker's program. Any bytes
// make a step. A field below wrong selects what a good peer would send, and each
// higher value selects one way to get it wrong.
type step struct {
	kind     byte // see actions
	name     byte // the id or tag
	endpoint byte
	offset   byte // or address
	length   byte
	damage   byte // to the encoded message
	choice   byte // among equals
	flow     byte // how a new peer connects, and whether the next step follows at once
}

const (
	stepSize = 8
	wrong    = 208
	// often is for choices that are not wrong, but should not be the usual one.
	often = 160
	// rarelyWrong is for the fields that end the endpoint whenever they are wrong.
	rarelyWrong = 244
)

func parseScript(b []byte) (steps []step) {
	for ; len(b) >= stepSize; b = b[stepSize:] {
		steps = append(steps, step{b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7]})
	}
	return steps
}

func pick[T any](selector byte, from ...T) (value T) {
	if len(from) == 0 {
		return value
	}
	return from[int(selector)%len(from)]
}

// guessedID is the id of a slot in a pool that counts its generations above bit 26.
func guessedID(generation, slot byte) uint64 { return uint64(generation)<<26 | uint64(slot) }

// nextIDs lists what may be the next id of a slot, if a secret is XORed into both.
func nextIDs(id uint64) []uint64 {
	return []uint64{id ^ guessedID(1, 0), id ^ guessedID(3, 0), id ^ guessedID(7, 0), id ^ guessedID(15, 0)}
}

// forger turns the steps of a script into one peer's messages.
type forger struct {
	*load
	step
	others []uint64 // ids that the worker has given to other peers
}

// target returns what a message of the given type names.
func (f *forger) target(id uint8) name {
	right := pick(f.choice, f.names[id]...)
	if f.name < wrong && right.id != 0 {
		return right
	}
	known := pick(f.choice, slices.Concat(f.live, f.stale)...)
	right.id = pick(f.name,
		known,
		pick(f.choice, f.stale...),
		pick(f.offset, nextIDs(pick(f.choice, f.stale...))...),
		known^guessedID(f.choice>>5, f.choice&31),
		guessedID(1+f.choice>>6, f.choice&31),
		pick(f.choice, f.others...),
		pick(f.choice, f.others...),
		pick(f.choice, 0, 1, f.epID, math.MaxInt64, 1<<63, math.MaxUint64),
	)
	return right
}

func (f *forger) endpointID() uint64 {
	if f.endpoint < rarelyWrong {
		return f.epID
	}
	return pick(f.endpoint, 0, f.epID+1, guessedID(1, 0), pick(f.choice, f.others...))
}

// number returns right, or a value at an edge.
func (f *forger) number(selector byte, right int) uint64 {
	if selector < wrong {
		return uint64(right)
	}
	size := uint64(f.size)
	return pick(selector, 0, 1, 8, size/2, size/2+1, size-1, size, size+1, 2*size,
		1<<31, 1<<32, math.MaxInt64, 1<<63, -size, math.MaxUint64)
}

// payload has the right length, or a wrong one that a message has room for.
func (f *forger) payload(right int) []byte {
	n := f.number(f.length, right)
	if n > uint64(f.size)+1 {
		n %= 97
	}
	return bytes.Repeat([]byte{0xee}, int(n))
}

// address lies in or near a region of the worker that the peer knows.
func (f *forger) address() uint64 {
	region := f.region
	if f.name >= wrong {
		region = pick(f.name, f.readOnly, f.closed, ucp.CRegion{})
	}
	return region.Address + f.number(f.offset, 0)
}

// ownMemory returns the address and key for an offer or a fetch.
func (f *forger) ownMemory() (address uint64, key []byte) {
	switch f.choice >> 5 {
	case 0, 1:
		return 0, nil
	case 2:
		return f.memory.Address, f.memory.Key[:len(f.memory.Key)/2]
	case 3:
		return f.memory.Address + f.memory.Length - uint64(f.size) + f.number(f.offset, 0), f.memory.Key
	default:
		return f.memory.Address, f.memory.Key
	}
}

// tag is that of a posted receive, or one that the program may receive later.
func (f *forger) tag(id uint8) uint64 {
	if f.name&1 == 0 {
		return pick(f.choice, f.names[id]...).id
	}
	tag := f.newID()
	if id == wire.IDActive {
		return f.names[id][0].id ^ 1
	}
	f.note(unmatchedTag, tag, 0)
	return tag
}

// ownID is a new id of the peer's, or one that it has used in messages of that type.
func (f *forger) ownID(id uint8, offset int) uint64 {
	if f.name >= wrong {
		return pick(f.choice, f.names[id]...).id
	}
	value := f.newID()
	f.note(id, value, offset)
	return value
}

func (f *forger) eager(id uint8) []byte {
	data, total := f.payload(f.size/2), f.number(f.offset, f.size)
	switch id {
	case wire.IDTag:
		return slices.Concat(words(f.tag(wire.IDTag)), data)
	case wire.IDTagSync:
		return slices.Concat(words(f.tag(wire.IDTag), f.endpointID(), f.newID()), data)
	case wire.IDTagFirst:
		return slices.Concat(words(f.tag(wire.IDTag), total, f.ownID(wire.IDTagMore, len(data))), data)
	case wire.IDTagSyncFirst:
		return slices.Concat(words(f.tag(wire.IDTag), total, f.ownID(wire.IDTagMore, len(data)), f.endpointID(), f.newID()), data)
	case wire.IDActiveFirst:
		return slices.Concat(words(f.tag(wire.IDActive)), data, words(f.ownID(wire.IDTagMore, len(data)), f.endpointID(), total))
	case wire.IDActiveReply:
		return slices.Concat(words(f.tag(wire.IDActive)|1<<16), data, words(f.endpointID()))
	default:
		return slices.Concat(words(f.tag(wire.IDActive)|f.number(f.offset, 8)<<32), data)
	}
}

// part continues a message, a rendezvous or a get where the last part for it ended.
func (f *forger) part(id uint8) []byte {
	kind := id
	if id == wire.IDActiveMore {
		kind = wire.IDTagMore
	}
	to := f.target(kind)
	offset, data := f.number(f.offset, to.offset), f.payload(f.size/2)
	if i := slices.Index(f.names[kind], to); i >= 0 {
		f.names[kind][i].offset += len(data)
	}
	if id == wire.IDActiveMore {
		return slices.Concat(words(offset), data, words(to.id, f.endpointID()))
	}
	return append(wire.Part{Of: to.id, Offset: offset}.Append(nil), data...)
}

func (f *forger) rts(uint8) []byte {
	m := wire.RTS{Endpoint: f.endpointID(), Request: f.ownID(wire.IDRTS, 0)}
	m.Envelope = wire.Envelope{Tag: f.tag(wire.IDTag), Length: f.number(f.length, f.size)}
	if f.choice&3 == 3 {
		m.Active, m.Tag, m.Header = true, f.tag(wire.IDActive), []byte("header")
	}
	m.Address, m.Key = f.ownMemory()
	// A key that claims too much is only ever read through, since cma would write past the region.
	if key, err := wire.ParseKey(m.Key); err == nil && f.choice&4 != 0 {
		key.Length *= 4
		m.Key = key.Encode()
	}
	return m.Append(nil)
}

func (f *forger) rtr(uint8) []byte {
	m := wire.RTR{
		Sender: f.target(wire.IDRTR).id, Receiver: f.newID(),
		Offset: f.number(f.offset, 0), Length: f.number(f.length, f.size>>(f.length&1)),
	}
	m.Address, m.Key = f.ownMemory()
	return m.Append(nil)
}

func (f *forger) receipt(id uint8) []byte {
	request := f.target(wire.IDRTR)
	if id == wire.IDATP {
		request = f.target(wire.IDData)
	}
	m := wire.RndvAck{Request: request.id, Length: f.number(f.length, f.size>>(f.length&1))}
	if f.offset >= wrong {
		m.Status = pick[int8](f.offset, wire.StatusCanceled, -1, 1)
	}
	return m.Append(nil)
}

func (f *forger) rma(id uint8) []byte {
	width := pick(f.length, 8, 8, 8, 4)
	switch id {
	case wire.IDPut:
		return append(wire.Put{Address: f.address(), Endpoint: f.endpointID()}.Append(nil), f.payload(f.size)...)
	case wire.IDGet:
		return wire.Get{Address: f.address(), Length: f.number(f.length, f.size), Endpoint: f.endpointID(), Request: f.newID()}.Append(nil)
	case wire.IDAtomic:
		return wire.Atomic{
			Address: f.address(), Endpoint: f.endpointID(), Request: uint64(f.choice & 8),
			Size: width, Op: uct.AtomicOp(f.choice % 7), Operand: math.MaxUint64,
		}.Append(nil)
	case wire.IDAtomicReply:
		return wire.AtomicReply{Request: f.target(id).id, Old: 1, Size: width}.Append(nil)
	default:
		return wire.Completion{Endpoint: f.endpointID()}.Append(nil)
	}
}

func (f *forger) stream(uint8) []byte {
	return append(wire.AppendStream(nil, f.endpointID()), f.payload(putSize/2)...)
}

func (f *forger) control(uint8) []byte {
	m := wire.Control{
		Kind: wire.Kind(f.flow>>2) % (wire.Kinds + 1), Endpoint: f.endpointID(), Lane: f.choice & 3,
		Messages: f.number(f.offset, 1), Bytes: f.number(f.length, 1),
	}
	if f.flow&2 == 0 { // those that name a request
		m.Kind = pick(f.flow>>2, wire.Refuse, wire.Unsupported, wire.Withdraw, wire.Recall)
	}
	m.Request = f.target(pick[uint8](f.choice>>4, wire.IDGetReply, wire.IDAtomicReply)).id
	if m.Kind == wire.Withdraw || m.Kind == wire.Recall {
		m.Request = f.target(wire.IDRTS).id
	}
	return m.Append(nil)
}

// repair forges the control messages that belong to replacing lanes.
func (f *forger) repair(uint8) []byte {
	m := wire.Control{
		Kind:    pick(f.flow>>2, wire.Received, wire.Resume, wire.Piece, wire.Piece, wire.Revoked, wire.OwnAddress, wire.Hello),
		Version: wire.Version, Endpoint: f.endpointID(), Request: uint64(f.choice & 1), Last: f.choice&2 != 0,
		Messages: f.number(f.offset, 1), Revocations: f.number(f.length, 1),
	}
	message := m.Append(nil)
	if m.Kind == wire.Piece && m.Last {
		return append(message, pick[uint8](f.choice>>2, wire.IDControl, wire.IDRTS, wire.IDData, wire.IDPut, wire.IDWireup, 0xff))
	}
	if m.Kind == wire.Piece || m.Kind == wire.OwnAddress {
		return append(message, f.randomBytes(int(f.length))...)
	}
	return message
}

// wireup names no interface but the peer's own, so the worker dials nothing else.
func (f *forger) wireup(uint8) []byte {
	if f.c == nil {
		m := wire.Wireup{Step: wire.Step(f.choice % 5), From: f.newID(), To: f.endpointID(), Lanes: uint32(f.number(f.length, 1))}
		return m.Append(nil)
	}
	var lanes []wire.LaneAddress
	for i := 0; f.c.pairer != nil && i < int(f.length%3); i++ {
		lanes = append(lanes, f.c.newLane(uint8(f.number(f.offset, firstLane+i))&0x7f).LaneAddress)
	}
	entries := f.c.entries(lanes...)
	if !f.rdma {
		entries[0].Endpoints = lanes
	}
	if len(lanes) > 0 && f.length >= wrong {
		lanes[0].Address = lanes[0].Address[:f.length%3]
	}
	m := f.c.wireup(pick(f.choice, wire.Request, wire.Reply, wire.Ack, wire.Step(f.choice>>2)%9), entries...)
	if f.name >= wrong {
		m.Serial, m.ErrorMode = uint16(f.number(f.name, 0)), f.name&3
		m.From, m.Address.Worker = pick(f.name>>2, m.From, 0, f.newID()), pick(f.name>>4, m.Address.Worker, 0, math.MaxUint64)
	}
	// Another endpoint's true id is left out. C sends Removed on a connection of its
	// own, so knowing that id is all the proof that there can be.
	if f.endpoint >= wrong || m.Step == wire.Request && f.endpoint&1 == 0 {
		m.To = pick(f.endpoint, 0, f.epID+1, 0, guessedID(1, 0))
	}
	return m.Append(nil)
}

// spoil damages the bytes or the type of a message.
func (f *forger) spoil(id uint8, b []byte) (uint8, []byte) {
	if f.damage < rarelyWrong || len(b) == 0 {
		return id, b
	}
	at := int(f.choice) % min(len(b), 48)
	switch way := f.damage % 4; {
	case way == 0 || id == wire.IDWireup: // any other damage to an address would name a stranger's socket
		return id, b[:int(f.choice)%len(b)]
	case way == 1:
		return max(f.choice%(uct.MaxMessageID+1), wire.IDWireup+1), b
	case way == 2:
		return id, append(b, f.choice)
	default:
		b[at] ^= 1 << (f.flow % 8)
		return id, b
	}
}

// receiveUnmatched has the program post a receive for a message that came earlier.
func (f *forger) receiveUnmatched() {
	tag := cmp.Or(pick(f.choice, f.names[unmatchedTag]...).id, f.newID())
	buffer := pick(f.offset, f.buffer, f.mappedBuffer)
	f.receive("late receive", tag, buffer(max(len(f.payload(f.size)), 1)), nil)
	f.note(wire.IDTag, tag, 0)
}

// giveUp has the program cancel a call, and does not wait for it to return.
func (f *forger) giveUp() {
	if o := pick(f.choice, f.operations...); o.giveUp != nil {
		o.giveUp()
	}
}

// learn notes the ids in the worker's requests for offers that the script has made.
func (f *forger) learn() {
	for _, m := range f.unread() {
		if m.id == wire.IDRTR {
			f.noteRequest(wire.IDData, expectParsed(f.peer, m.id, wire.ParseRTR).Receiver)
		}
	}
}

// action is a kind of step: a message, or something that the program does.
type action struct {
	id      uint8
	forge   func(*forger, uint8) []byte
	program func(*forger)
}

var actions = func() (all []action) {
	add := func(forge func(*forger, uint8) []byte, ids ...uint8) {
		for _, id := range ids {
			all = append(all, action{id: id, forge: forge})
		}
	}
	add((*forger).eager, wire.IDTag, wire.IDTagSync, wire.IDTagFirst, wire.IDTagSyncFirst,
		wire.IDActive, wire.IDActiveReply, wire.IDActiveFirst)
	add((*forger).part, wire.IDTagMore, wire.IDActiveMore, wire.IDData, wire.IDData, wire.IDGetReply, wire.IDGetReply)
	add((*forger).rts, wire.IDRTS, wire.IDRTS)
	add((*forger).rtr, wire.IDRTR, wire.IDRTR)
	add((*forger).receipt, wire.IDATS, wire.IDATP)
	add((*forger).rma, wire.IDPut, wire.IDGet, wire.IDAtomic, wire.IDAtomicReply, wire.IDCompletion)
	add((*forger).stream, wire.IDStream)
	add((*forger).control, wire.IDControl, wire.IDControl)
	add((*forger).repair, wire.IDControl)
	add((*forger).wireup, wire.IDWireup, wire.IDWireup)
	return append(all, action{program: (*forger).receiveUnmatched}, action{program: (*forger).receiveUnmatched},
		action{program: (*forger).giveUp})
}()
