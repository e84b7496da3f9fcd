// Package journal keeps copies of the messages that have left on a lane until the peer has
// them, so that they can be sent again on another.
package journal

import (
	"encoding/binary"
	"math/bits"
	"sync"
)

// Journal numbers messages from 0. The zero value is empty. It is not safe for concurrent use.
type Journal struct {
	// room is what is left of the newest chunk.
	room           []byte
	oldest, newest *chunk
	count          uint64
	size           int // of all chunks

	// While behind is set, the messages from next on have yet to be sent.
	behind bool
	next   place
}

// chunk holds records. Each has the id, the length in 4 bytes, and the bytes of one message.
type chunk struct {
	data  []byte
	first uint64 // the number of its first message
	next  *chunk
}

type place struct {
	chunk  *chunk
	offset int
	number uint64
}

const (
	recordHeader = 5
	// Chunks grow with the journal, so that a quiet endpoint holds little.
	minChunk, maxChunk = 16, 128 << 10
)

// chunks has a pool for each power of two.
var chunks [bits.UintSize]sync.Pool

// Count returns how many messages there have been.
func (j *Journal) Count() uint64 { return j.count }

// Size returns the bytes that the journal holds.
func (j *Journal) Size() int { return j.size }

// Reserve returns the room for the next message, which counts only after Commit.
func (j *Journal) Reserve(length int) []byte {
	if len(j.room) < recordHeader+length {
		j.grow(recordHeader + length)
	}
	return j.room[recordHeader:][:length]
}

// Commit adds the message that is in the room from Reserve.
func (j *Journal) Commit(id uint8, length int) {
	j.room[0] = id
	binary.LittleEndian.PutUint32(j.room[1:], uint32(length))
	j.room = j.room[recordHeader+length:]
	j.count++
}

func (j *Journal) grow(need int) {
	class := bits.Len(uint(max(min(max(j.size, 4*need), maxChunk), minChunk, need) - 1))
	c, _ := chunks[class].Get().(*chunk)
	if c == nil {
		c = &chunk{data: make([]byte, 1<<class)}
	}
	c.first = j.count
	if j.newest == nil {
		j.oldest = c
	} else {
		j.newest.next = c
	}
	j.newest, j.room, j.size = c, c.data, j.size+len(c.data)
}

// end returns the number of the first message behind c.
func (j *Journal) end(c *chunk) uint64 {
	if c.next != nil {
		return c.next.first
	}
	return j.count
}

// Forget frees what it can of the first count messages, apart from those that have yet to be sent.
func (j *Journal) Forget(count uint64) {
	for c := j.oldest; c != nil && j.end(c) <= count && (!j.behind || c != j.next.chunk); c = j.oldest {
		j.oldest, j.size = c.next, j.size-len(c.data)
		if c == j.newest {
			j.newest, j.room = nil, nil
		}
		c.next = nil
		chunks[bits.Len(uint(len(c.data)-1))].Put(c)
	}
}

// Skip counts messages of which there is no copy, and forgets all before them.
func (j *Journal) Skip(count uint64) {
	j.behind = false
	j.Forget(j.count)
	j.count += count
}

// Rewind makes the messages from number on unsent. It reports whether it has all of those.
func (j *Journal) Rewind(number uint64) bool {
	if number == j.count {
		j.behind = false
		return true
	}
	if number > j.count || j.oldest == nil || number < j.oldest.first {
		return false
	}
	c := j.oldest
	for j.end(c) <= number {
		c = c.next
	}
	j.behind, j.next = true, place{chunk: c, number: c.first}
	for j.next.number < number {
		j.Advance()
	}
	return true
}

// Behind reports whether any message is unsent.
func (j *Journal) Behind() bool { return j.behind }

// Unsent returns the oldest such message.
func (j *Journal) Unsent() (id uint8, data []byte) {
	record := j.next.chunk.data[j.next.offset:]
	return record[0], record[recordHeader:][:binary.LittleEndian.Uint32(record[1:])]
}

// Advance notes that it has been sent.
func (j *Journal) Advance() {
	_, data := j.Unsent()
	p := &j.next
	p.offset += recordHeader + len(data)
	p.number++
	if p.number == j.count {
		j.behind, j.next = false, place{}
		return
	}
	for j.end(p.chunk) == p.number {
		p.chunk, p.offset = p.chunk.next, 0
	}
}
