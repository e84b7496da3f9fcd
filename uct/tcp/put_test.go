package tcp

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const targetBase = 0x1000

// putTarget has its memory at targetBase.
type putTarget struct {
	*inbox
	memory []byte
	lent   int
}

func (t *putTarget) BeginPut(address, length uint64) []byte {
	if address != targetBase || length > uint64(len(t.memory)) {
		return nil
	}
	t.lent++
	return t.memory[:length]
}

func (t *putTarget) EndPut() { t.lent-- }

func acceptTarget(t *testing.T, memory []byte) (raw, *putTarget) {
	n, to := newNode(t), &putTarget{memory: memory}
	n.wrap = func(b *inbox) uct.Handler {
		to.inbox = b
		return to
	}
	t.Cleanup(func() { require.Zero(t, to.lent) })
	r, _ := n.acceptRaw()
	return r, to
}

func putFrame(length uint64) []byte {
	return le.AppendUint32(le.AppendUint64(le.AppendUint64(appendHeader(nil, idPut, putLength), targetBase), length), 7)
}

func TestAPutIsStoredAndThenAnswered(t *testing.T) {
	const room = 3 << 20
	r, to := acceptTarget(t, make([]byte, room+1))
	for i, size := range []int{1, 100, firstRead, maxMessage, maxMessage + 1, room} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data) // it cannot fail
		r.write(slices.Concat(putFrame(uint64(size)), data, unhex("01 01000000 21")))
		r.expect("22 04000000 07000000")
		require.True(t, bytes.Equal(data, to.memory[:size]), "%d bytes", size)
		require.Zero(t, to.memory[size])
		r.node.until("the message behind it", func() bool { return to.count > i })
		require.Equal(t, "\x01!", to.messages[i])
	}
}

func TestARefusedPutEndsTheConnection(t *testing.T) {
	const size = 1 << 20
	refused := func(t *testing.T, r raw, to *putTarget) {
		r.node.until("the failure", func() bool { return to.err != nil })
		require.ErrorIs(t, to.err, ucs.ErrPeerFailed)
		require.ErrorContains(t, to.err, "refused")
		answer, _ := io.ReadAll(r) // which may end in a reset
		require.Empty(t, answer)
	}
	t.Run("at its start", func(t *testing.T) {
		r, to := acceptTarget(t, make([]byte, size))
		r.write(putFrame(math.MaxUint64))
		refused(t, r, to)
	})
	t.Run("in its middle", func(t *testing.T) {
		memory := make([]byte, size)
		r, to := acceptTarget(t, memory)
		r.write(append(putFrame(size), 1))
		r.node.until("the start", func() bool { return memory[0] == 1 })
		to.memory = nil
		r.write(bytes.Repeat([]byte{1}, size-1))
		refused(t, r, to)
		require.Equal(t, 1, bytes.Count(memory, []byte{1}))
	})
	for name, good := range map[string]int{"a fault at once": 0, "a later fault": size / 2} {
		t.Run(name, func(t *testing.T) {
			memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
			require.NoError(t, err)
			defer func() { require.NoError(t, unix.Munmap(memory)) }()
			require.NoError(t, unix.Mprotect(memory[good:], unix.PROT_READ))
			r, to := acceptTarget(t, memory)
			_ = r.meanwhile(func() error { // the connection may end first
				_, err := r.Write(append(putFrame(size), make([]byte, size)...))
				return err
			})
			refused(t, r, to)
		})
	}
}
