package adapter

import (
	"errors"
	"sync"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// flushForC is a flush word whose key ends in a zero byte, since C's addresses have no room for
// that byte. After a put, C's ucp_worker_fence reads the word even if it was told no key, and
// that breaks the connection.
type flushForC struct {
	once sync.Once
	mr   verbs.MR // nil if there is none
}

// keyDraws is so many that a driver which picks the byte at random fails once in ten million times.
const keyDraws = 4096

var errNoSuchKey = errors.New("the driver gives no key that ends in a zero byte")

// FlushKeyForC returns the key of such a word, or [NoKey]. The first call takes some hundred
// registrations. It is for any goroutine.
func (d *Device) FlushKeyForC() uint32 {
	f := &d.flushForC
	f.once.Do(func() {
		var err error
		f.mr, err = drawKey(func() (verbs.MR, error) {
			r, err := d.registerFlushWord()
			if err != nil {
				return nil, err
			}
			return r.mr, nil
		})
		if f.mr == nil {
			d.env.Log.Warn("C peers get no flush key, so ucp_worker_fence after a put breaks their connection; give them UCX_FENCE_MODE=weak",
				zap.String("device", d.Name), zap.Error(err))
		} else if err != nil {
			d.env.Log.Warn("releasing a registration", zap.String("device", d.Name), zap.Error(err))
		}
	})
	if f.mr == nil {
		return NoKey
	}
	return f.mr.RKey()
}

// drawKey registers until it gets a key that ends in a zero byte. Verbs cannot ask for one, but
// drivers count that byte up or pick it at random. mlx5 also hands a released key out again, so
// one that comes twice is held meanwhile.
func drawKey(register func() (verbs.MR, error)) (_ verbs.MR, err error) {
	var held []verbs.MR
	defer func() {
		for _, mr := range held {
			err = errors.Join(err, mr.Close())
		}
	}()
	seen := map[uint32]bool{}
	for range keyDraws {
		mr, err := register()
		switch {
		case err != nil:
			return nil, err
		case byte(mr.RKey()) == 0:
			return mr, nil
		case seen[mr.RKey()]:
			held = append(held, mr)
			continue
		}
		seen[mr.RKey()] = true
		if err := mr.Close(); err != nil {
			return nil, err
		}
	}
	return nil, errNoSuchKey
}

func (f *flushForC) close() error {
	if f.mr == nil {
		return nil
	}
	return f.mr.Close()
}
