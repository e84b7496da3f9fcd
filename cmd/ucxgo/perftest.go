package main

import (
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
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// perftest holds the flags of that command.
type perftest struct {
	params perf.Params
	report perf.Report
	cpus   cpu.List
	port   uint64
	bind   string
	mock   string

	spawn, loopback, spawned bool
}

func definePerftest(flags *pflag.FlagSet) action {
	t := &perftest{params: perf.Params{Size: 8, Iterations: 1_000_000, Warmup: 10_000, Threads: 1}, port: 13337}
	p := &t.params
	flags.StringVarP(&p.Test, "test", "t", "", "the `test` to run, from the list below")
	flags.VarP(number{&p.Size, parseSize}, "size", "s", "message `size` in bytes, such as 8, 4k or 1M")
	flags.VarP(number{&p.Iterations, upTo(math.MaxInt64)}, "iterations", "n", "timed iterations")
	flags.VarP(number{&p.Warmup, upTo(math.MaxInt64)}, "warmup", "w", "most iterations of warm-up, which also ends after 0.1 s")
	flags.VarP(number{&p.Window, upTo(math.MaxInt64)}, "window", "O", "most outstanding operations (default: the test's own)")
	flags.VarP(number{&p.Threads, upTo(math.MaxInt64)}, "threads", "T", "goroutines on each side's one worker and endpoint, each doing -n iterations")
	flags.StringVar(&p.Memory, "memory", perf.MemoryAlloc, "`kind` of buffers: alloc (shareable) or heap (registered slices)")
	flags.StringVar(&p.Spin, "spin", "auto", "`when` both workers poll rather than sleep: auto, always or never")
	flags.BoolVar(&p.Post, "post", false, "in ucp_put_bw, post the puts without requests and flush at the end")
	flags.BoolVar(&p.Verify, "verify", false, "change the payload in each iteration, and check every byte")
	flags.BoolVar(&p.ZeroCopy, "zero-copy", false, "fail rather than emulate")
	flags.BoolVar(&t.spawn, "spawn", false, "start a server as a second process")
	flags.BoolVarP(&t.loopback, "loopback", "l", false, "run both sides in this process")
	defineMock(flags, &t.mock)
	flags.VarP(number{&t.port, upTo(math.MaxUint16)}, "port", "p", "the server's TCP `port`; with 0 it picks one")
	flags.StringVar(&t.bind, "bind", "", "the `address` that the server listens on (default: all)")
	flags.VarP(&t.cpus, "cpus", "c", "run on these CPUs, such as 1 or 0,2-3; --spawn gives its server the second half")
	flags.BoolVarP(&t.report.FinalOnly, "final", "f", false, "print only the final figures")
	flags.BoolVarP(&t.report.CSV, "csv", "v", false, "print CSV")
	defineSpawned(flags, &t.spawned)
	return t.run
}

func perftestDetails() string {
	var text strings.Builder
	text.WriteString("\nWith HOST, --spawn or -l it runs a test. With none of them it serves one run,\n" +
		"which the client's flags define.\n\nTests:\n")
	for _, t := range perf.Tests() {
		fmt.Fprintf(&text, "  %-13s%s (window %d)\n", t.Name, t.Summary, t.Window)
	}
	return text.String()
}

func (t *perftest) check(host string) error {
	local := t.spawn || t.loopback
	switch {
	case t.spawn && t.loopback, local && host != "":
		return errors.New("give only one of HOST, --spawn and -l")
	case t.mock != "" && !t.loopback:
		return errors.New("--mock goes with -l: its fabric lives in one process")
	case !local && host == "":
		return nil // a server, which takes the rest from its client
	case t.bind != "":
		return errors.New("--bind is for a server, so it does not go with HOST, --spawn or -l")
	case t.params.Threads == 0:
		return errors.New("-T must be at least 1")
	}
	return t.params.Check()
}

func (t *perftest) run(host string, stdout, stderr io.Writer) error {
	if err := t.check(host); err != nil {
		return usageError{err}
	}
	if err := t.cpus.Pin(); err != nil {
		return err
	}
	err := t.play(host, stdout, stderr)
	if errors.Is(err, ucs.ErrNoZeroCopy) && t.params.ZeroCopy {
		return fmt.Errorf("%w (for perftest, leave out --zero-copy)", err)
	}
	return err
}

func (t *perftest) play(host string, stdout, stderr io.Writer) error {
	t.report.Results, t.report.Notes = stdout, stderr
	opts := ucp.Options{AllowEmulation: !t.params.ZeroCopy}
	switch {
	case t.spawned:
		return serveParent(opts)
	case t.mock != "":
		return onMachine(t.mock, func(client machine) error {
			server, err := client.twin()
			if err != nil {
				return err
			}
			return perf.Pair(client.options(opts), server.options(opts), t.params, &t.report)
		})
	case t.loopback:
		return perf.Loopback(opts, t.params, &t.report)
	case t.spawn:
		return withServer(t.cpus, stderr, func(conn net.Conn) error { return perf.Run(conn, opts, t.params, &t.report) })
	case host == "":
		return serve(t.address(t.bind), opts, stderr)
	}
	conn, err := dial(t.address(host))
	if err != nil {
		return err
	}
	return perf.Run(conn, opts, t.params, &t.report)
}

func (t *perftest) address(host string) string {
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.FormatUint(t.port, 10))
}
