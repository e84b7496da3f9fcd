package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/perf"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// trial is one run: what a line of a batch file can change.
type trial struct {
	params perf.Params
	ucx    ucxPerftest
	// The names and places of its lines in the batch files.
	names, places []string
}

// perftest holds the flags of that command.
type perftest struct {
	trial
	batches []string
	report  perf.Report
	cpus    cpu.List
	port    uint64
	bind    string
	mock    string

	spawn, loopback, spawned bool
}

// define declares the flags of a run, with its present values as their defaults.
func (t *trial) define(flags *pflag.FlagSet) {
	p := &t.params
	flags.StringVarP(&p.Test, "test", "t", p.Test, "the `test` to run, from the list below")
	flags.VarP(number{&p.Size, parseSize}, "size", "s", "message `size` in bytes, such as 8, 4k or 1M")
	flags.VarP(number{&p.Iterations, upTo(math.MaxInt64)}, "iterations", "n", "timed iterations")
	flags.VarP(number{&p.Warmup, upTo(math.MaxInt64)}, "warmup", "w", "most iterations of warm-up, which also ends after 0.1 s")
	flags.VarP(number{&p.Window, upTo(math.MaxInt64)}, "window", "O", "most outstanding operations (default: the test's own)")
	flags.VarP(number{&p.Threads, parseThreads}, "threads", "T", "goroutines on each side's one worker and endpoint, each doing -n iterations")
	flags.VarP(number{&p.Header, parseSize}, "header", "H", "`size` of an active message's header, which -s does not include")
	flags.BoolVarP(&p.Wildcard, "wildcard", "C", p.Wildcard, "receive tags with a wildcard")
	flags.BoolVarP(&p.Unexpected, "unexpected", "U", p.Unexpected, "let each tagged message arrive before its receive")
	flags.StringVar(&p.Memory, "memory", p.Memory, "`kind` of buffers: alloc (shareable) or heap (registered slices)")
	flags.StringVar(&p.Spin, "spin", p.Spin, "`when` both workers poll rather than sleep: auto, always or never")
	flags.BoolVar(&p.Post, "post", p.Post, "in ucp_put_bw, post the puts without requests and flush at the end")
	flags.BoolVar(&p.Verify, "verify", p.Verify, "change the payload in each iteration, and check every byte")
	flags.BoolVar(&p.ZeroCopy, "zero-copy", p.ZeroCopy, "fail rather than emulate")
	t.ucx.define(flags, p)
}

func definePerftest(flags *pflag.FlagSet) action {
	t := &perftest{port: 13337}
	t.params = perf.Params{Size: 8, Iterations: 1_000_000, Warmup: 10_000, Threads: 1, Memory: perf.MemoryAlloc, Spin: "auto"}
	t.define(flags)
	flags.StringArrayVarP(&t.batches, "batch", "b", nil, "run each line of this `file`, a name and then flags; several files multiply")
	flags.BoolVar(&t.spawn, "spawn", false, "start a server as a second process")
	flags.BoolVarP(&t.loopback, "loopback", "l", false, "run both sides in this process")
	flags.BoolVar(&t.params.UCX, "ucx", false, "the other side is C UCX's ucx_perftest 1.22")
	defineMock(flags, &t.mock)
	flags.VarP(number{&t.port, upTo(math.MaxUint16)}, "port", "p", "the server's TCP `port`; with 0 it picks one")
	flags.StringVar(&t.bind, "bind", "", "the `address` that the server listens on (default: all)")
	flags.VarP(&t.cpus, "cpus", "c", "run on these CPUs, such as 1 or 0,2-3; --spawn gives its server the second half")
	flags.BoolVarP(&t.report.FinalOnly, "final", "f", false, "print only the final figures")
	flags.BoolVarP(&t.report.CSV, "csv", "v", false, "print CSV")
	flags.BoolVarP(&t.report.Separators, "separators", "N", false, "group the table's counts in thousands")
	flags.Float64VarP(&t.report.Percentile, "percentile", "R", 50, "the percentile `rank` of the first column of times")
	defineSpawned(flags, &t.spawned)
	return t.run
}

func perftestDetails() string {
	var text strings.Builder
	text.WriteString("\nWith HOST, --spawn or -l it runs a test. With none of them it serves one run,\n" +
		"which the client's flags define. With --ucx, the server at HOST or the client is a\nucx_perftest.\n\nThe other flags of ucx_perftest are taken too, or refused with what ucxgo lacks.\n\nTests:\n")
	for _, t := range perf.Tests() {
		fmt.Fprintf(&text, "  %-13s%s (window %d)\n", t.Name, t.Summary, t.Window)
	}
	return text.String()
}

// plan returns the runs of a client, and none for a server.
func (t *perftest) plan(host string) ([]trial, error) {
	local := t.spawn || t.loopback
	switch {
	case t.spawn && t.loopback, local && host != "":
		return nil, errors.New("give only one of HOST, --spawn and -l")
	case t.params.UCX && local:
		return nil, errors.New("--ucx needs a ucx_perftest on the other side, so it does not go with --spawn or -l")
	case t.params.UCX && len(t.batches) > 0:
		return nil, errors.New("-b does not go with --ucx: a ucx_perftest server takes only one test from its client")
	case t.mock != "" && !t.loopback:
		return nil, errors.New("--mock goes with -l: its fabric lives in one process")
	case !local && host == "":
		return nil, t.ucx.check(t.params.Test) // a server, which takes the rest from its client
	case t.bind != "":
		return nil, errors.New("--bind is for a server, so it does not go with HOST, --spawn or -l")
	case t.report.Percentile <= 0 || t.report.Percentile > 100 || math.IsNaN(t.report.Percentile):
		return nil, errors.New("-R must be above 0 and at most 100")
	}
	runs, err := expand(t.trial, t.batches)
	for i := range runs {
		runs[i].params.More = i < len(runs)-1
		if err := runs[i].check(); err != nil {
			return nil, runs[i].locate(err)
		}
	}
	return runs, err
}

func (t *trial) check() error {
	if t.params.Threads == 0 {
		return errors.New("-T must be at least 1")
	}
	return cmp.Or(t.ucx.check(t.params.Test), t.params.Check())
}

// locate adds the lines of the batch files to an error.
func (t *trial) locate(err error) error {
	if len(t.places) == 0 {
		return err
	}
	return fmt.Errorf("%s: %w", strings.Join(t.places, ", "), err)
}

func (t *perftest) run(host string, stdout, stderr io.Writer) error {
	runs, err := t.plan(host)
	if err != nil {
		return usageError{err}
	}
	if err := t.cpus.Pin(); err != nil {
		return err
	}
	switch {
	case t.spawned:
		return serveParent(t.options())
	case runs == nil:
		return t.advise(serve(t.address(t.bind), t.options(), t.params.UCX, stderr))
	}
	t.report.Results, t.report.Notes, t.report.Batches = stdout, stderr, t.batches
	for i := range runs {
		run := &runs[i]
		if settings := run.ucx.asSettings(); settings != "" {
			terminal.Notef(stderr, "ucxgo: warning: -x and -d have no effect on %s, as in UCX; set %s", run.params.Test, terminal.Printable(settings))
		}
		t.report.Names = run.names
		if err := t.play(run, host, stderr); err != nil {
			return run.locate(run.advise(err))
		}
	}
	return nil
}

func (t *trial) options() ucp.Options { return ucp.Options{AllowEmulation: !t.params.ZeroCopy} }

func (t *trial) advise(err error) error {
	if errors.Is(err, ucs.ErrNoZeroCopy) && t.params.ZeroCopy {
		return fmt.Errorf("%w (for perftest, leave out --zero-copy)", err)
	}
	return err
}

func (t *perftest) play(run *trial, host string, stderr io.Writer) error {
	opts := run.options()
	switch {
	case t.mock != "":
		return onMachine(t.mock, func(client machine) error {
			server, err := client.twin()
			if err != nil {
				return err
			}
			return perf.Pair(client.options(opts), server.options(opts), run.params, &t.report)
		})
	case t.loopback:
		return perf.Loopback(opts, run.params, &t.report)
	case t.spawn:
		return withServer(t.cpus, stderr, func(conn net.Conn) error { return perf.Run(conn, opts, run.params, &t.report) })
	}
	conn, err := dial(t.address(host), run.params.UCX)
	if err != nil {
		return err
	}
	return perf.Run(conn, opts, run.params, &t.report)
}

func (t *perftest) address(host string) string {
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.FormatUint(t.port, 10))
}
