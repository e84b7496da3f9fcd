package direct

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
)

// With a ring of 32 KiB, that keeps an endpoint within 48.
func TestSendQueueKeepsLittleOnTheHeap(t *testing.T) {
	s := newSendQueue(mlx5dv.Ring{Memory: make([]byte, 32<<10), Count: 512, Stride: blockSize}, 256)
	require.LessOrEqual(t, cap(s.slots)*int(reflect.TypeFor[sendSlot]().Size())+cap(s.replies), 8<<10)
}
