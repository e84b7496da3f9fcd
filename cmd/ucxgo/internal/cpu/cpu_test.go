package cpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTicksFollowTheWallClock(t *testing.T) {
	rate := TicksPerSecond()
	t0, c0 := readBoth()
	time.Sleep(30 * time.Millisecond)
	t1, c1 := readBoth()
	assert.InEpsilon(t, t1.Sub(t0).Seconds(), float64(c1-c0)/rate, 0.05)
}

func TestPeekReadsOneByte(t *testing.T) {
	b := []byte{1, 0xfe, 3, 4, 5, 6, 7, 8}
	Pause()
	for i, want := range b {
		assert.Equal(t, want, Peek(&b[i]))
	}
}

func TestListSyntax(t *testing.T) {
	var l List
	require.NoError(t, l.Set("5, 0-2,1"))
	assert.Equal(t, "5,0,1,2", l.String())
	for _, bad := range []string{"", "a", "-1", "1,", "3-1", "0--1", "0-1024"} {
		assert.Error(t, l.Set(bad), bad)
	}
}
