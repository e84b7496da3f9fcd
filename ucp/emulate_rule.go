package ucp

import (
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// emulationBan says what forbids emulation and how to lift that, or is empty.
func emulationBan(o *Options, cfg *config.Config, logger *zap.Logger) string {
	source, enabled := emulationKey.Source(cfg), emulationKey.Get(cfg)
	switch {
	case !o.AllowEmulation:
		if enabled {
			logger.Warn(fmt.Sprintf("%s has no effect: this program forbids emulation", source))
		}
		return "to accept a slower path, the program must set Options.AllowEmulation"
	case !enabled && !source.IsDefault():
		return fmt.Sprintf("to accept a slower path, remove %s, which forbids that", source)
	}
	return ""
}

func (r *Remote) noZeroCopy(q proto.Query, size int) error {
	err := fmt.Errorf("%w for %d bytes: %s; for a native path, %s, or %s", ucs.ErrNoZeroCopy, size,
		strings.Join(r.ruledOut(q, size, nil), "; "), r.route.Remedy(q), r.endpoint.worker.context.emulationBan)
	return &causedError{err, r.endpoint.shortage()}
}
