package direct

import (
	"encoding/binary"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	testBuffers, testBufferSize, testBatch = 5, 100, 4
	buffersAddress                         = 0x1000
	// firstEntry makes the buffers' entries lie across the end of the SRQ.
	firstEntry = 30
)

// readerBench has a reader, is its [adapter.Handler], and follows the SRQ as an adapter does.
type readerBench struct {
	*bench
	adapter.Reader
	memory []byte
	heard  []string

	nextEntry int
	taken     uint16
}

func (r *readerBench) Sent(id uint64, reply []byte) {
	if text := fmt.Sprint("sent ", id); reply == nil {
		r.heard = append(r.heard, text)
	} else {
		r.heard = append(r.heard, text+": "+string(reply))
	}
}

func (r *readerBench) Received(qp uint32, message []byte) {
	r.heard = append(r.heard, fmt.Sprintf("%s on %d", message, qp-firstQP))
}

func (r *readerBench) Failed(c verbs.Completion) {
	r.heard = append(r.heard, failure(c.ID, c.QP-firstQP, c.Status))
}

func failure(id uint64, qp uint32, status verbs.Status) string {
	return fmt.Sprintf("%#x failed on %d: %v", id, qp, status)
}

func newReaderBench(t *testing.T, entrySize int) *readerBench {
	r := &readerBench{bench: newBench(t, entrySize), memory: make([]byte, testBuffers*128), nextEntry: firstEntry}
	r.srq.(*srq).head = firstEntry
	var err error
	r.Reader, err = adapter.NewReader(adapter.PollerOf(r.cq, testBatch), r.srq, &adapter.Buffers{
		Region: verbs.Segment{Data: r.memory, Address: buffersAddress, Key: 9}, Count: testBuffers, Size: testBufferSize, Stride: 128,
	})
	r.NoError(err)
	return r
}

// posted returns how many SRQ entries the adapter may take.
func (r *readerBench) posted() int {
	return int(uint16(binary.BigEndian.Uint32(r.device.srq.Record)) - r.taken)
}

// take returns the SRQ's next entry, and its buffer.
func (r *readerBench) take() (index int, buffer []byte) {
	r.Positive(r.posted())
	index = r.nextEntry
	entry := r.device.srq.Memory[index*32:]
	r.nextEntry = int(binary.BigEndian.Uint16(entry[2:]))
	r.taken++
	r.EqualValues(9, binary.BigEndian.Uint32(entry[20:]), "the key")
	return index, r.memory[binary.BigEndian.Uint64(entry[24:])-buffersAddress:][:binary.BigEndian.Uint32(entry[16:])]
}

// receiveInBuffer completes an entry whose buffer has length bytes.
func (r *readerBench) receiveInBuffer(qp verbs.QP, index, length int) {
	binary.BigEndian.PutUint32(r.device.complete(cqeReceived, qp, index, "")[44:], uint32(length))
}

func (r *readerBench) read() []string {
	r.heard = nil
	n, err := r.Read(r)
	r.NoError(err)
	r.Len(r.heard, n)
	return r.heard
}

// QPs finish with the entries in any order, and each must keep its own buffer.
func TestReaderLinksEntriesInTheOrderOfTheirCompletions(t *testing.T) {
	r := newReaderBench(t, 64)
	for round := range 20 {
		r.Equal(testBuffers-1, r.posted())
		var indexes, lengths [testBuffers - 1]int
		for n := range indexes {
			index, buffer := r.take()
			r.Len(buffer, testBufferSize)
			indexes[n], lengths[n] = index, copy(buffer, fmt.Sprint(round, n))
		}
		var want []string
		for turn := range indexes {
			n := (3*turn + round) % len(indexes)
			r.receiveInBuffer([]verbs.QP{r.a, r.b}[n%2], indexes[n], lengths[n])
			want = append(want, fmt.Sprintf("%d %d on %d", round, n, n%2))
		}
		r.Equal(want, r.read())
		r.Zero(r.posted(), "before Refill")
		r.NoError(r.Refill())
	}
}

func TestReaderHandsOverDataInCompletions(t *testing.T) {
	for _, c := range []struct{ entrySize, length int }{{64, 1}, {64, 32}, {128, 32}, {128, 33}, {128, 64}} {
		r := newReaderBench(t, c.entrySize)
		text := strings.Repeat("abcdefg", 10)[:c.length]
		r.post(r.a, verbs.SendRequest{ID: 1}, verbs.SendRequest{ID: 2}, verbs.SendRequest{ID: 3}, verbs.SendRequest{ID: 4})
		r.device.complete(cqeSent, r.a, 1, "")
		r.device.complete(cqeSent, r.a, 2, text)[56] = opRead
		r.device.complete(cqeSent, r.a, 3, "12345678")[56] = opFetchAdd
		index, _ := r.take()
		r.device.complete(cqeReceived, r.b, index, text)
		r.Equal([]string{"sent 2", "sent 3: " + text, "sent 4: 87654321", text + " on 1"}, r.read())
		r.NoError(r.Refill())
		r.Equal(testBuffers-1, r.posted())
	}
}

func TestReaderTakesABatchAtATime(t *testing.T) {
	r := newReaderBench(t, 64)
	for lap := range 3 {
		r.True(r.Arm())
		for n := range 3 {
			for _, qp := range []verbs.QP{r.a, r.b} {
				r.post(qp, verbs.SendRequest{ID: uint64(n)})
				r.device.complete(cqeSent, qp, 3*lap+n, "")
			}
		}
		r.False(r.Arm())
		r.Equal([]string{"sent 0", "sent 0", "sent 1", "sent 1"}, r.read())
		r.EqualValues(6*lap+testBatch, binary.BigEndian.Uint32(r.device.cq.Record))
		r.False(r.Arm())
		r.Equal([]string{"sent 2", "sent 2"}, r.read())
		r.Empty(r.read())
	}
}

func TestReaderReportsFailures(t *testing.T) {
	r := newReaderBench(t, 64)
	r.post(r.a, verbs.SendRequest{ID: 1}, verbs.SendRequest{ID: 2})
	tooLong := r.device.complete(cqeSent, r.a, 0, "reply")
	tooLong[47], tooLong[56] = 33, opRead
	r.device.complete(cqeSendError, r.a, 1, "")[55] = 0x15
	r.Equal([]string{failure(1, 0, verbs.LocalLengthError), failure(2, 0, verbs.RetryExceeded)}, r.read())

	index, _ := r.take()
	r.device.complete(cqeReceiveError, r.b, index, "")[55] = 0x05
	index, _ = r.take()
	r.receiveInBuffer(r.b, index, testBufferSize+1)
	index, _ = r.take()
	r.device.complete(cqeReceived, r.b, index, "message")[47] = 33
	overrun := failure(adapter.ReceiveID, 1, verbs.LocalLengthError)
	r.Equal([]string{failure(adapter.ReceiveID, 1, verbs.Flushed), overrun, overrun}, r.read())
	r.NoError(r.Refill())
	r.Equal(testBuffers-1, r.posted(), "a failed receive gives its buffer back")
}

func TestReaderGetsBackTheBuffersOfAClosedQP(t *testing.T) {
	r := newReaderBench(t, 128)
	for _, qp := range []verbs.QP{r.a, r.b, r.a} {
		index, _ := r.take()
		r.device.complete(cqeReceived, qp, index, strings.Repeat("m", 40))
	}
	r.NoError(r.a.Close())
	r.Equal([]string{strings.Repeat("m", 40) + " on 1"}, r.read())
	r.NoError(r.Refill())
	entries := map[int]bool{}
	for r.posted() > 0 {
		index, _ := r.take()
		entries[index] = true
	}
	r.Len(entries, testBuffers-1)
}

func TestReaderSkipsAStrangeCompletion(t *testing.T) {
	for name, spoil := range map[string]func(e []byte){
		"opcode":                  func(e []byte) { e[63] = 0xc0 },
		"compressed":              func(e []byte) { e[63] |= formatMask },
		"too wide":                func(e []byte) { e[63] ^= formatMask },
		"QP":                      func(e []byte) { e[57] = 9 },
		"an entry with no buffer": func(e []byte) { e[61] = (firstEntry + testBuffers) % 32 },
	} {
		r := newReaderBench(t, 64)
		for _, message := range []string{"before", "strange", "after"} {
			index, _ := r.take()
			if e := r.device.complete(cqeReceived, r.a, index, message); message == "strange" {
				spoil(e)
			}
		}
		n, err := r.Read(r)
		r.ErrorIs(err, syscall.EIO, name)
		r.Equal(1, n, name)
		r.Equal([]string{"before on 0"}, r.heard, name)
		r.Equal([]string{"after on 0"}, r.read(), name)
	}
}

func TestReaderRefusesWhatItCannotUse(t *testing.T) {
	r := newReaderBench(t, 64)
	ring := r.cq.(adapter.RingCQ)
	_, err := ring.NewReader(newBench(t, 64).srq, &adapter.Buffers{}, testBatch)
	r.ErrorIs(err, errForeign)
	_, err = ring.NewReader(r.srq, &adapter.Buffers{Count: 33}, testBatch)
	r.ErrorIs(err, errFull)

	r.NoError(r.srq.Close())
	r.ErrorIs(r.Refill(), errClosed)
	r.NoError(r.cq.Close())
	_, err = r.Read(r)
	r.ErrorIs(err, errClosed)
	r.False(r.Arm())
}
