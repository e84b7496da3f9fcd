package ucp

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/uct"
)

var (
	endpointsKey = config.Declare(settings, "NUM_EPS", "auto", config.OrAuto(config.Count(0, math.MaxInt32)),
		"How many endpoints to expect. If a rank's share of queue pairs is smaller, messages use\n"+
			"datagrams. auto is one for each other rank of the job.")
	ranksKey = config.Declare(settings, "NUM_PPN", "auto", config.OrAuto(config.Count(0, math.MaxInt32)),
		"How many processes share this node's devices and CPUs. auto asks the launcher.")
)

// placement is what a context makes of its job.
type placement struct {
	credentials job.Credentials
	localRank   int
	ranksOnNode int
	distance    map[int]int
	// crowded is set if the ranks outnumber the CPUs, so that waiting must not spin.
	crowded bool
	// endpoints is how many are expected, and estimate says who expects them.
	endpoints int
	estimate  string
}

func newPlacement(o *Options, cfg *config.Config, logger *zap.Logger) placement {
	j := o.Job
	if j == nil {
		var err error
		if j, err = job.Read(job.Options{Environ: o.Config.Environ}); err != nil {
			logger.Warn("going on without some facts of the job", zap.Error(err))
		}
	}
	known := func(fact *int) int { return max(*cmp.Or(fact, new(0)), 0) }
	p := placement{
		credentials: j.Credentials, localRank: known(j.LocalRank), ranksOnNode: known(j.RanksOnNode), distance: j.CPUs.Distance,
		endpoints: known(j.Size) - 1, estimate: fmt.Sprintf("the job's size; %s overrides that", endpointsKey.Name()),
	}
	p.credentials.VNIs = slices.Clone(p.credentials.VNIs)
	if set := ranksKey.Get(cfg); !set.Auto {
		p.ranksOnNode = set.Value
	}
	if set := endpointsKey.Get(cfg); !set.Auto {
		p.endpoints, p.estimate = set.Value, endpointsKey.Name()
	}
	if usable := j.CPUs.Usable(); usable > 0 && p.ranksOnNode > usable {
		p.crowded = true
		logger.Info("waiting will not spin", zap.Int("ranks_on_node", p.ranksOnNode), zap.Int("usable_cpus", usable))
	}
	return p
}

// affords says why the rank's share cannot give each expected endpoint a lane on l.
// That is only an estimate, so it counts only where another lane can do the work.
func (p *placement) affords(l *wireup.Local) error {
	for _, u := range usageOf(l.Domain) {
		if u.Kind == l.Caps.EndpointUses && u.Share < p.endpoints {
			return fmt.Errorf("%w: %v, but %d endpoints are expected (%s)", ucs.ErrLimit, u, p.endpoints, p.estimate)
		}
	}
	return nil
}

func usageOf(d uct.Domain) []uct.Usage {
	if limited, ok := d.(uct.Limited); ok {
		return limited.Usage()
	}
	return nil
}

// Usage returns each device's limits, this rank's share of them, and what the
// context uses now.
func (c *Context) Usage() (all []uct.Usage) {
	for _, d := range c.opened {
		all = append(all, usageOf(d)...)
	}
	return all
}
