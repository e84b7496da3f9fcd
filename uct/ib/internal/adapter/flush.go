package adapter

import (
	"sync"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// zeroPage is a page of zeros for the whole process, whose address has the low 31 bits of
// address 0. It is never unmapped.
var zeroPage struct {
	sync.Mutex
	data []byte
}

// RegisterFlushWord lets peers read size zero bytes at address 0.
func (d *Device) RegisterFlushWord(size int) (uct.Registration, error) {
	page, err := mapZeroPage()
	if err != nil {
		return nil, err
	}
	registration, err := d.register(page[:size], 0, verbs.LocalWrite|verbs.RemoteRead)
	if err != nil {
		return nil, err
	}
	return registration, nil
}

func mapZeroPage() (_ []byte, err error) {
	zeroPage.Lock()
	defer zeroPage.Unlock()
	if zeroPage.data == nil {
		zeroPage.data, err = mmap.AlignedPage(1 << 31)
	}
	return zeroPage.data, err
}
