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

// FlushSize is the size of the word that a flush reads.
const FlushSize = 8

// RegisterFlushWord lets peers read a word of zeros at address 0.
func (d *Device) RegisterFlushWord() (uct.Registration, error) {
	registration, err := d.registerFlushWord()
	if err != nil {
		return nil, err
	}
	return registration, nil
}

func (d *Device) registerFlushWord() (*Registration, error) {
	page, err := mapZeroPage()
	if err != nil {
		return nil, err
	}
	return d.register(page[:FlushSize], 0, verbs.LocalWrite|verbs.RemoteRead)
}

func mapZeroPage() (_ []byte, err error) {
	zeroPage.Lock()
	defer zeroPage.Unlock()
	if zeroPage.data == nil {
		zeroPage.data, err = mmap.AlignedPage(1 << 31)
	}
	return zeroPage.data, err
}
