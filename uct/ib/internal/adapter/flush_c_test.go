package adapter

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// keyDriver counts its keys up by step. With caches set, it first hands out the last released one.
type keyDriver struct {
	last, step uint32
	caches     bool
	cache      []uint32
	open       int
}

type drawnMR struct {
	verbs.MR
	driver *keyDriver
	key    uint32
}

func (d *keyDriver) register() (verbs.MR, error) {
	d.open++
	mr := &drawnMR{driver: d}
	if n := len(d.cache); d.caches && n > 0 {
		mr.key, d.cache = d.cache[n-1], d.cache[:n-1]
	} else {
		d.last += d.step
		mr.key = d.last
	}
	return mr, nil
}

func (m *drawnMR) RKey() uint32 { return m.key }

func (m *drawnMR) Close() error {
	m.driver.open--
	m.driver.cache = append(m.driver.cache, m.key)
	return nil
}

func TestDrawKey(t *testing.T) {
	for _, caches := range []bool{false, true} {
		driver := &keyDriver{step: 0x101, caches: caches}
		mr, err := drawKey(driver.register)
		require.NoError(t, err)
		require.Equal(t, uint32(0x10100), mr.RKey())
		require.Equal(t, 1, driver.open)

		driver = &keyDriver{last: 1, step: 0x100, caches: caches}
		_, err = drawKey(driver.register)
		require.ErrorIs(t, err, errNoSuchKey)
		require.Zero(t, driver.open)
	}
}
