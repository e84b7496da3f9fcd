package rc

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// The figures are from the InfiniBand specification's table of RNR timers.
func TestRNRCode(t *testing.T) {
	for micros, want := range map[int]uint8{
		1: 1, 10: 1, 20: 2, 30: 3, 60: 5, 640: 12, 1000: 13, 1280: 14, 491520: 31, 655360: 0, 1e9: 0,
	} {
		assert.Equal(t, want, rnrCode(time.Duration(micros)*time.Microsecond), "%d µs", micros)
	}
}
