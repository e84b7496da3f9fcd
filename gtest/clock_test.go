package gtest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
)

func TestClockRunsTimersAtTheirDeadlines(t *testing.T) {
	c := gtest.NewClock()
	start := c.Now()
	var fired []time.Duration
	note := func() { fired = append(fired, c.Now().Sub(start)) }
	c.AfterFunc(5, note)
	c.AfterFunc(1, func() { note(); c.AfterFunc(2, note) })
	c.AfterFunc(7, note)

	c.Advance(6)
	require.Equal(t, []time.Duration{1, 3, 5}, fired)
	require.Equal(t, start.Add(6), c.Now())
	c.Advance(1)
	require.Equal(t, []time.Duration{1, 3, 5, 7}, fired)
}

func TestClockStopAndReset(t *testing.T) {
	c := gtest.NewClock()
	calls := 0
	timer := c.AfterFunc(time.Second, func() { calls++ })
	require.True(t, timer.Reset(time.Minute))
	c.Advance(time.Second)
	require.True(t, timer.Stop())
	require.False(t, timer.Stop())
	c.Advance(time.Hour)
	require.Zero(t, calls)

	require.False(t, timer.Reset(time.Second))
	c.Advance(time.Hour)
	require.Equal(t, 1, calls)
	require.False(t, timer.Stop())
}
