package mlx5

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5/internal/direct"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5/internal/selfcheck"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// rings is a device's [adapter.Device.Direct], with the verdict of its self-check.
type rings struct {
	verbs.Queues
	judged  bool
	failure error
	// undecided is the last port on which verbs failed the check too.
	undecided *adapter.Port
}

func fallBack(d *adapter.Device, cause error) error {
	return fmt.Errorf("%s falls back to the verbs transports: %w%.0w", d.Name, cause, ucs.ErrUnsupported)
}

func queues(d *adapter.Device) (verbs.Queues, error) {
	if d.Direct != nil {
		return d.Direct, nil
	}
	device, ok := d.Verbs.(mlx5dv.Direct)
	if !ok || d.Attr.Driver != "mlx5" {
		return nil, cause.Errorf(cause.Inapplicable, "%w: %s is not an mlx5 device that hands over its rings", ucs.ErrUnsupported, d.Name)
	}
	q, err := direct.New(device)
	if err == nil {
		err = direct.Probe(q)
	}
	if err != nil {
		return nil, fallBack(d, err)
	}
	d.Direct = &rings{Queues: q}
	return d.Direct, nil
}

// check returns why the rings must not be used. The first port that can tell decides for the
// device. Where verbs fails too, the fault is the port's, and verbs would be no better.
func (r *rings) check(v *adapter.View) error {
	if r.judged || r.undecided == v.Port {
		return r.failure
	}
	err := selfcheck.Run(v, r.Queues)
	if err != nil {
		if control := selfcheck.Run(v, v.Device.Verbs); control != nil {
			v.Env.Log.Debug("the self-check fails with verbs too", zap.String("port", v.Port.Name),
				zap.NamedError("mlx5", err), zap.NamedError("verbs", control))
			r.undecided = v.Port
			return nil
		}
	}
	if errors.Is(err, selfcheck.ErrSilent) {
		err = selfcheck.Run(v, r.Queues)
	}
	r.judged = true
	if err != nil {
		r.failure = fallBack(v.Device, cause.Errorf(cause.SelfCheck, "its rings fail a self-check that verbs passes: %w", err))
		v.Env.Log.Warn(r.failure.Error(), cause.Field(r.failure))
	}
	return r.failure
}
