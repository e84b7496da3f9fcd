//go:build mlx5oracle

package oracle

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// queueSet is a CQ and a QP, and an SRQ if that has entries.
type queueSet struct {
	rings   bool
	cq, srq int
	kind    verbs.QPType
	limits  verbs.QPLimits
}

// try makes the queues, and closes them again.
func (s queueSet) try(t *testing.T, d device) (limits verbs.QPLimits, err error) {
	var made []io.Closer
	defer func() {
		for _, object := range slices.Backward(made) {
			require.NoError(t, object.Close())
		}
	}()
	queues := verbs.Queues(d)
	if s.rings {
		queues = openRings(t, d)
	}
	cq, err := queues.CreateCQ(s.cq, func() {})
	if err != nil {
		return limits, err
	}
	made = append(made, cq)
	init := verbs.QPInit{Type: s.kind, SendCQ: cq, RecvCQ: cq, QPLimits: s.limits}
	if s.srq > 0 {
		if init.SRQ, err = queues.CreateSRQ(s.srq); err != nil {
			return limits, err
		}
		made = append(made, init.SRQ)
	}
	qp, err := queues.CreateQP(init)
	if err != nil {
		return limits, err
	}
	made = append(made, qp)
	return qp.Limits(), nil
}

func (s queueSet) tryOnMock(t *testing.T, lockedMemory int64) (verbs.QPLimits, error) {
	description := ibmock.InfiniBandHost()
	description.LockedMemory = lockedMemory
	fabric := ibmock.NewFabric(ibmock.Options{})
	host, err := fabric.AddHost(description)
	require.NoError(t, err)
	d, err := host.Open("mlx5_0", nil)
	require.NoError(t, err)
	defer func() { require.NoError(t, errors.Join(d.Close(), fabric.Close())) }()
	if _, err := s.try(t, d.(device)); err != nil {
		return verbs.QPLimits{}, err
	}
	return s.try(t, d.(device)) // in the memory that the first gave back
}

func queueSets() (sets []queueSet) {
	for _, limits := range []verbs.QPLimits{
		{Sends: 1, Receives: 1},
		{Sends: 12, Receives: 100, Inline: 60},
		{Sends: 256, Inline: 64},
		{Sends: 256, Receives: 1024, Inline: 77},
		{Sends: 170, Receives: 3, Inline: 124},
		{Sends: 100, Receives: 32768, Inline: 800},
		{Sends: 16384, Inline: 60},
		{Sends: 16384, Inline: 76},
		{Sends: 16385},
		{Sends: 4, Receives: 32769},
		{Sends: 4, Inline: 1000},
	} {
		for _, kind := range []verbs.QPType{verbs.RC, verbs.UD} {
			sets = append(sets, queueSet{cq: 1, kind: kind, limits: limits})
		}
	}
	for _, entries := range []int{1, 63, 64, 128, 1023, 1024, 16383, 16384, 32767, 32768} {
		sets = append(sets, queueSet{cq: entries, srq: entries, kind: verbs.RC, limits: verbs.QPLimits{Sends: 1}})
	}
	for _, s := range sets {
		s.rings = true
		sets = append(sets, s)
	}
	return sets
}

func TestIBMockSizesQueuesAsLibmlx5Does(t *testing.T) {
	d := open(t)
	for _, s := range queueSets() {
		t.Run(fmt.Sprintf("%+v", s), func(t *testing.T) {
			before := softnic().counters.ring_bytes
			want, refusal := s.try(t, d)
			pinned := int64(softnic().counters.ring_bytes - before)
			if refusal != nil {
				require.ErrorIs(t, refusal, syscall.EINVAL)
				_, err := s.tryOnMock(t, 0)
				require.ErrorIs(t, err, syscall.EINVAL)
				return
			}
			got, err := s.tryOnMock(t, pinned)
			require.NoError(t, err)
			require.Equal(t, want, got)
			_, err = s.tryOnMock(t, pinned-1)
			require.ErrorIs(t, err, syscall.ENOMEM)
		})
	}
}

// docs/mlx5.md gives these figures.
func TestInlineDataAndRingOfAVerbsQP(t *testing.T) {
	d := open(t)
	cq, srq := keep(d.CreateCQ(1, nil))(t), keep(d.CreateSRQ(1))(t)
	for _, c := range []struct{ sends, asked, inline, ring int }{{256, 64, 76, 32 << 10}, {256, 140, 140, 64 << 10}, {170, 140, 140, 32 << 10}} {
		before := softnic().counters.ring_bytes
		init := verbs.QPInit{Type: verbs.RC, SendCQ: cq, RecvCQ: cq, SRQ: srq, QPLimits: verbs.QPLimits{Sends: c.sends, Inline: c.asked}}
		require.Equal(t, c.inline, keep(d.CreateQP(init))(t).Limits().Inline)
		require.EqualValues(t, c.ring, softnic().counters.ring_bytes-before)
	}
}
