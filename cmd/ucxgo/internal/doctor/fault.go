package doctor

import (
	"cmp"
	"errors"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
)

// fault is an error taken apart. The second process of a transfer sends one as JSON.
type fault struct {
	Step         cause.Kind
	Problem, Fix string
}

// usualFixes serve the errors that bring none.
var usualFixes = map[cause.Kind]string{
	cause.Library:      "reinstall rdma-core",
	cause.GIDTable:     "`ucxgo info -d` shows the table; choose an entry that works with UCX_IB_GID_INDEX",
	cause.Share:        "start fewer ranks on this node, or lower UCX_NUM_PPN to the number that use the device",
	cause.LockedMemory: "raise `ulimit -l`",
}

func faultOf(err error) *fault {
	f := &fault{Step: cause.Of(err)}
	if f.Step == "" && errors.Is(err, ucs.ErrLimit) {
		f.Step = "limit"
	}
	f.Problem, f.Fix = cause.Split(err)
	f.Fix = cmp.Or(f.Fix, usualFixes[f.Step])
	return f
}

// orElse fills in the step and the fix, where the error had none.
func (f *fault) orElse(step cause.Kind, fix string) *fault {
	return &fault{cmp.Or(f.Step, step), f.Problem, cmp.Or(f.Fix, fix)}
}

func (e *exam) blame(subject string, f *fault) { e.fail(subject, string(f.Step)+": "+f.Problem, f.Fix) }

func doWithout(transport string) string { return "do without it: UCX_TLS=^" + transport }

func removeCause(transport string) string { return "remove that cause, or " + doWithout(transport) }
