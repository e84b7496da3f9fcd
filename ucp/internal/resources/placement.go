package resources

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/uct"
)

// Placement is what a context makes of its job: how many ranks share the node's devices
// and CPUs, and which of them this one is.
type Placement struct {
	Credentials job.Credentials
	// Crowded is set if the ranks outnumber the CPUs, so that waiting must not spin.
	Crowded bool

	localRank   int
	ranksOnNode int
	distance    map[int]int // by NUMA node
	// endpoints is how many are expected, and estimate says where that number is from.
	endpoints int
	estimate  string
}

// Place combines the facts of a job with the settings that override them.
func Place(j *job.Job, cfg *config.Config, logger *zap.Logger) *Placement {
	known := func(fact *int) int { return max(*cmp.Or(fact, new(0)), 0) }
	p := &Placement{
		Credentials: j.Credentials,
		localRank:   known(j.LocalRank),
		ranksOnNode: known(j.RanksOnNode),
		distance:    j.CPUs.Distance,
		endpoints:   known(j.Size) - 1,
		estimate:    fmt.Sprintf("the job's size; %s overrides that", settings.NumEndpoints.Name()),
	}
	p.Credentials.VNIs = slices.Clone(p.Credentials.VNIs)
	if set := settings.RanksOnNode.Get(cfg); !set.Auto {
		p.ranksOnNode = set.Value
	}
	if set := settings.NumEndpoints.Get(cfg); !set.Auto {
		p.endpoints, p.estimate = set.Value, settings.NumEndpoints.Name()
	}
	if usable := j.CPUs.Usable(); usable > 0 && p.ranksOnNode > usable {
		p.Crowded = true
		logger.Info("waiting will not spin", zap.Int("ranks_on_node", p.ranksOnNode), zap.Int("usable_cpus", usable))
	}
	return p
}

// CheckShare says why the rank's share of r cannot give each expected endpoint a lane.
// That is only an estimate, so heed it only where another lane can do the work.
func (p *Placement) CheckShare(r *uct.Resource) error {
	for _, u := range usageOf(r.Domain) {
		if u.Kind == r.Caps.EndpointUses && u.Share < p.endpoints {
			return fmt.Errorf("%w: %v, but %d endpoints are expected (%s)", ucs.ErrLimit, u, p.endpoints, p.estimate)
		}
	}
	return nil
}

// Paths returns how many lanes a new endpoint gets on r. It gets several only while they
// leave half of the rank's share free, and would if all expected endpoints had as many.
func (p *Placement) Paths(r *uct.Resource) int {
	if !r.Caps.Paired {
		return 1
	}
	paths := r.Caps.Paths
	for _, u := range usageOf(r.Domain) {
		if u.Kind == r.Caps.EndpointUses {
			paths = min(paths, u.Share/2-u.Used, u.Share/2/max(p.endpoints, 1))
		}
	}
	return max(paths, 1)
}
