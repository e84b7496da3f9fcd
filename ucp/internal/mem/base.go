package mem

import (
	"os"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// adapterPage is the largest page that an adapter's driver makes of contiguous memory. Some
// drivers choose the page by the real address and find the offset in it by the base, and
// others fall back on small pages where the two differ.
const adapterPage = 1 << 31

// randomBase picks the address by which peers name data. It lies above all real addresses,
// so that one is never taken for the other. It keeps data's offset in a page, which leaves
// 50 random bits with pages of 4 KiB, and 31 with an adapter's.
func (g *Registry) randomBase(data []byte) uint64 {
	page := uint64(os.Getpagesize())
	if g.Adapters {
		page = adapterPage
	}
	return (1<<62|wire.RandomID()>>2)&^(page-1) | uint64(word.Address(data))%page
}
