package slab_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/slab"
)

func TestAnIDNamesOnlyALiveObjectOfItsOwner(t *testing.T) {
	var pool slab.Pool[int]
	var alice, bob slab.Owner
	item, id := pool.Get(&alice)
	require.Same(t, item, pool.Find(&alice, id))
	require.Same(t, item, pool.Identify(id))
	require.Nil(t, pool.Find(&bob, id), "another peer's")
	for bit := range 64 {
		require.Nil(t, pool.Identify(id^1<<bit), "bit %d", bit)
	}

	pool.Put(id)
	require.Nil(t, pool.Identify(id), "free")
	for _, owner := range []*slab.Owner{&alice, &bob} {
		again, next := pool.Get(owner)
		require.Same(t, item, again)
		require.Nil(t, pool.Identify(id), "a later use of the slot")
		pool.Put(next)
	}
}

func TestNoGuessFindsAFreeSlot(t *testing.T) {
	var pool slab.Pool[int]
	var owner slab.Owner
	_, id := pool.Get(&owner)
	pool.Put(id)
	for generation := range uint64(1000) {
		for _, guess := range []uint64{generation, generation << 26, id + generation<<26} {
			require.Nil(t, pool.Find(&owner, guess))
			require.Nil(t, pool.Find(nil, guess))
		}
	}
}
