package sm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

// cmaMaxTransfer keeps one call near 100 us. Closing the region or the endpoint waits for it.
const cmaMaxTransfer = 1 << 20

var (
	cmaSettings    = config.NewTable("CMA", "Cross-memory attach transport", nil)
	cmaAllowPtrace = config.Declare(cmaSettings, "ALLOW_PTRACE", "n", config.Bool(),
		"Let every process of the same user attach to this one (PR_SET_PTRACER), which peers need to\n"+
			"reach its registered memory where kernel.yama.ptrace_scope is 1. That also lets them debug it.")
)

// CMA returns the transport "cma". The kernel copies between any memory of two
// processes, if the initiator would be allowed to debug the owner.
func CMA() uct.Transport {
	return &transport{name: "cma", settings: []*config.Table{cmaSettings}, open: openCMA}
}

func openCMA(env uct.Env) (uct.Resource, error) {
	// An empty transfer touches no process, and fails only if the call is missing or filtered.
	_, readErr := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	_, writeErr := unix.ProcessVMWritev(os.Getpid(), nil, nil, 0)
	var filtered error
	if err := cmp.Or(readErr, writeErr); errors.Is(err, unix.ENOSYS) {
		return uct.Resource{}, fmt.Errorf("%w: the kernel or a seccomp filter refuses process_vm_readv: %w", ucs.ErrUnsupported, err)
	} else if err != nil {
		filtered = cause.Errorf(cause.CMAPermission, "%w: a seccomp filter refuses process_vm_readv or process_vm_writev (%w)",
			ucs.ErrUnreachable, err).Fix("allow them, in Docker with --cap-add SYS_PTRACE, or %s", useAlloc)
	}
	if cmaAllowPtrace.Get(env.Config) {
		// EINVAL means that there is no Yama to ask.
		if err := unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return uct.Resource{}, fmt.Errorf("%s: %w", cmaAllowPtrace.Name(), err)
		}
	}
	d := &cmaDomain{clock: env.Clock, filtered: filtered, initiators: map[*link.Shared]bool{}}
	open, err := linkOpener(env, link.Config{
		Name: "cma", RingSize: ring.MinSize,
		Wrap: func(l *link.Link) link.Endpoint { return &cmaEndpoint{Link: l, domain: d} },
	})
	return uct.Resource{Domain: d, Open: open, Caps: uct.Caps{
		// The tiny ring is for setting up, so it is priced above every other path.
		Message:  uct.Cost{Overhead: 20 * time.Microsecond, Latency: 100 * time.Microsecond, Bandwidth: 10e6},
		Transfer: uct.TransferCaps{Max: cmaMaxTransfer},
		RMA:      uct.Cost{Overhead: 2 * time.Microsecond, Bandwidth: 12e9}, FaultSafe: true,
	}}, err
}
