package stream

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEmptyBacklogKeepsNoLargeBuffer(t *testing.T) {
	var b backlog
	for round := range byte(3) {
		data := bytes.Repeat([]byte{round}, window)
		b.add(data)
		b.consume(1)
		require.Equal(t, data[1:], b.unread())
		b.consume(window - 1)
		require.Zero(t, b.capacity())
	}
}
