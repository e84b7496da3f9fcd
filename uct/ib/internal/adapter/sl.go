package adapter

import (
	"fmt"
	"math/bits"

	"github.com/ucxgo/ucxgo/internal/keytype"
	"github.com/ucxgo/ucxgo/ucs"
)

// chooseSL returns the lowest SL of an InfiniBand port that suits SL and AR_ENABLE.
func chooseSL(p *Port, protocol *Protocol) (uint8, error) {
	cfg, sl, ar := p.Device.env.Config, slKey.Via(protocol.Settings), adaptiveKey.Via(protocol.Settings)
	lowest := func(sls uint16) uint8 { return uint8(bits.TrailingZeros16(sls)) }
	candidates, want := ^uint16(0), ar.Get(cfg)
	if given := sl.Get(cfg); !given.Auto {
		candidates = 1 << given.Value
	}
	if want == keytype.Automatic {
		return lowest(candidates), nil
	}
	adaptive, err := protocol.AdaptiveSLs(p)
	suitable, kind := candidates&adaptive, "with"
	if want == keytype.No {
		suitable, kind = candidates&^adaptive, "without"
	}
	switch {
	case err == nil && suitable != 0:
		return lowest(suitable), nil
	case want == keytype.Try:
		return lowest(candidates), nil
	case err != nil:
		return 0, fmt.Errorf("%w: %s=%s (%s) needs to know which SLs have adaptive routing: %w; set it to try or auto",
			ucs.ErrUnsupported, ar.Name(), want, ar.Source(cfg), err)
	}
	return 0, fmt.Errorf("%w: %s=%s (%s), but %s allows no SL %s adaptive routing; the mask of those with it is %#04x",
		ucs.ErrUnsupported, ar.Name(), want, ar.Source(cfg), sl.Name(), kind, adaptive)
}
