package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/perf"
)

// ucxPerftest holds what the further flags of ucx_perftest say about one run.
type ucxPerftest struct {
	ucxFlags
	transport, device string
}

func (u *ucxPerftest) define(flags *pflag.FlagSet, p *perf.Params) {
	u.set = flags
	const noGPU = "ucxgo lacks GPU and device memory, and tests only host memory"
	const noVectors = "perftest lacks scatter-gather lists, and tests only contiguous buffers"

	// Wake-up, error handling, registered buffers, a copy of each active message, both
	// address families and a line about the protocol are always there. A ucx_perftest
	// server must be told of the first four.
	u.plain("6Xq", "")
	for letter, flag := range map[string]cperf.Flags{"I": cperf.WakeUp, "e": cperf.PeerErrors, "z": cperf.Registered, "y": cperf.CopyActive} {
		u.valued(letter, func(string) string { p.UCXFlags |= flag; return "" }).NoOptDefVal = "true"
	}
	u.plain("o", "ucxgo cannot keep the responder from progressing; --zero-copy makes sure that it has no part")
	u.plain("B", "ucxgo lacks on-demand paging, and pins memory when it is registered")

	u.only("m", noGPU, "host")
	u.only("D", noVectors, "contig", "short", "shortiov", "bcopy", "zcopy") // all but the first are for UCT tests
	u.only("i", noVectors, "0")
	u.only("M", "want single, serialized or multi; every worker of ucxgo is multi", "single", "serialized", "multi")
	u.only("r", "ucxgo lacks streams that lend their buffers; -r recv is what it does", "recv")
	u.only("P", "perftest lacks an MPI mode; start a server, and give the client its address", "0")
	u.only("K", "ucxgo lacks set-up by management datagrams; give the server's IP address")
	for _, letter := range []string{"a", "L", "F", "Y"} {
		u.only(letter, noGPU)
	}
	for _, letter := range []string{"g", "G"} {
		u.only(letter, "ucxgo lacks the daemon that offloads operations")
	}
	u.valued("E", func(mode string) string {
		spin, known := map[string]string{"poll": "always", "sleep": "never"}[mode]
		if !known {
			return "want poll or sleep"
		}
		p.Spin = spin
		return ""
	})

	// These are for UCT tests, and UCX's other tests pass them over too.
	keep := func(in *string) func(string) string { return func(value string) string { *in = value; return "" } }
	u.valued("x", keep(&u.transport))
	u.valued("d", keep(&u.device))
	u.valued("W", keep(new(string)))
	u.valued("A", keep(new(string)))
}

// nearestToUCT has our nearest test for each of ucx_perftest's UCT tests.
var nearestToUCT = map[string]string{
	"am_lat": "ucp_am_lat", "am_bw": "ucp_am_bw", "put_lat": "ucp_put_lat", "put_bw": "ucp_put_bw",
	"get": "ucp_get", "get_bw": "ucp_get -O 32", "add_lat": "ucp_add", "add_mr": "ucp_add",
	"fadd": "ucp_fadd", "swap": "ucp_swap", "cswap": "ucp_cswap",
}

func (u *ucxPerftest) check(test string) error {
	nearest, isUCT := nearestToUCT[test]
	if !isUCT {
		return u.refusal
	}
	problem := fmt.Sprintf("-t %s: perftest lacks UCT tests; the nearest is -t %s", test, nearest)
	if settings := u.asSettings(); settings != "" {
		problem += ", with " + settings
	}
	return errors.New(problem)
}

// asSettings returns the variables that do what -x and -d ask for.
func (u *ucxPerftest) asSettings() string {
	var settings []string
	if u.transport != "" {
		// These aliases bring along what carries the wireup.
		tls := strings.NewReplacer("rc_verbs", "rc_v", "rc_mlx5", "rc_x", "dc_mlx5", "rc_x").Replace(u.transport)
		settings = append(settings, "UCX_TLS="+tls)
	}
	if u.device != "" && u.device != "memory" {
		settings = append(settings, "UCX_NET_DEVICES="+u.device)
	}
	return strings.Join(settings, " ")
}
