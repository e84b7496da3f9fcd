package adapter

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// chooseSL returns the lowest SL of an InfiniBand port that suits SL and AR_ENABLE.
func chooseSL(p *Port, protocol *Protocol) (uint8, error) {
	cfg, sl, ar := p.Device.env.Config, slKey.Via(protocol.Settings), adaptiveKey.Via(protocol.Settings)
	lowest := func(sls uint16) uint8 { return uint8(bits.TrailingZeros16(sls)) }
	candidates, want := ^uint16(0), ar.Get(cfg)
	if given := sl.Get(cfg); !given.Auto {
		candidates = 1 << given.Value
	}
	if want == configtype.Automatic {
		return lowest(candidates), nil
	}
	adaptive, err := protocol.AdaptiveSLs(p)
	suitable, kind := candidates&adaptive, "with"
	if want == configtype.No {
		suitable, kind = candidates&^adaptive, "without"
	}
	switch {
	case err == nil && suitable != 0:
		return lowest(suitable), nil
	case want == configtype.Try:
		return lowest(candidates), nil
	case err != nil:
		return 0, cause.Errorf(cause.ServiceLevel, "%w: %s=%s (%s) needs to know which SLs have adaptive routing: %w",
			ucs.ErrUnsupported, ar.Name(), want, ar.Source(cfg), err).Fix("set UCX_IB_AR_ENABLE to try or auto")
	}
	return 0, cause.Errorf(cause.ServiceLevel, "%w: %s=%s (%s), but %s allows no SL %s adaptive routing; the mask of those with it is %#04x",
		ucs.ErrUnsupported, ar.Name(), want, ar.Source(cfg), sl.Name(), kind, adaptive).
		Fix("set UCX_IB_AR_ENABLE=auto, or choose another UCX_IB_SL")
}

// untaggedWarning tells of an SL that cannot reach the wire.
func (v *View) untaggedWarning(s *State, source config.Source) error {
	if v.SL == 0 || s.GID.Type != verbs.RoCEv1 || s.GID.tagged {
		return nil
	}
	fix := "add a VLAN link to the port, and choose its GID"
	tagged := slices.DeleteFunc(slices.Clone(s.Table), func(e Entry) bool { return !e.tagged })
	if e, err := v.Port.best(s, tagged); err == nil {
		fix = fmt.Sprintf("set %s=%d to send from %v on %s", gidIndexKey.Name(), e.Index, e.GID, e.Netdev)
	}
	return cause.Errorf(cause.ServiceLevel, "%s: SL %d (%s) has no effect: RoCE v1 carries it only in a VLAN tag, "+
		"and GID %v at index %d has none", v.Port.Name, v.SL, source, s.GID.GID, s.GID.Index).Fix("%s", fix)
}
