package settings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucs/config"
)

const defaultBacklog = 1024

// Program holds what only a program can choose. ucp.Options documents each field.
type Program struct {
	AllowEmulation, AllowCPeers bool
	WithholdKeys                bool
	Secret                      []byte
}

// Values are the settings of one context. They never change.
type Values struct {
	Program
	Config      *config.Config
	PeerTimeout time.Duration
	// Window is how many bytes of unmatched messages we hold for each endpoint.
	Window                    int
	Rails, MinStripe, Backlog int
	// These are sizes, or [proto.Auto].
	ZeroCopyFrom, RendezvousInHost, RendezvousOnNetwork int
	// EmulationBan says what forbids emulation and how to lift that. It is empty if
	// emulation is allowed.
	EmulationBan string
}

// New reads the values, and logs what is odd about them.
func New(p Program, cfg *config.Config, logger *zap.Logger) *Values {
	for _, warning := range cfg.Warnings() {
		logger.Warn(warning)
	}
	if ignored := cfg.Ignored(); len(ignored) > 0 {
		logger.Info("UCX settings that have no effect here", zap.Strings("names", ignored))
	}
	p.Secret = slices.Clone(p.Secret)
	return &Values{
		Program:             p,
		Config:              cfg,
		PeerTimeout:         PeerTimeout.Get(cfg),
		Window:              int(MaxUnexpected.Get(cfg)),
		Rails:               rails.Get(cfg),
		MinStripe:           int(minStripe.Get(cfg)),
		Backlog:             cmp.Or(backlog.Get(cfg).Value, defaultBacklog),
		ZeroCopyFrom:        threshold(zeroCopy.Get(cfg)),
		RendezvousInHost:    threshold(rendezvous.Get(cfg)["intra"]),
		RendezvousOnNetwork: threshold(rendezvous.Get(cfg)["inter"]),
		EmulationBan:        emulationBan(p.AllowEmulation, cfg, logger),
	}
}

func threshold(t config.Auto[uint64]) int {
	if t.Auto {
		return proto.Auto
	}
	return int(t.Value)
}

// emulationBan is the rule that emulation stays off: only the program can allow it, and
// a setting can still forbid it.
func emulationBan(allowed bool, cfg *config.Config, logger *zap.Logger) string {
	source, enabled := emulation.Source(cfg), emulation.Get(cfg)
	switch {
	case !allowed:
		if enabled {
			logger.Warn(fmt.Sprintf("%s has no effect: this program forbids emulation", source))
		}
		return "to accept a slower path, the program must set Options.AllowEmulation"
	case !enabled && !source.IsDefault():
		return fmt.Sprintf("to accept a slower path, remove %s, which forbids that", source)
	}
	return ""
}

// DescribeTimeout gives the peer timeout with the name of its setting, for an error.
func (v *Values) DescribeTimeout() string {
	return fmt.Sprintf("%v (%s)", v.PeerTimeout, PeerTimeout.Name())
}
