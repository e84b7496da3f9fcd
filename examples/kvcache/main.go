// Kvcache is a block-transfer service. A server offers each tenant 256 MiB, which its
// clients read and write in blocks of 64 KiB without the server's program taking part:
//
//	kvcache serve
//	kvcache bench
//
// The server's KVCACHE_TENANTS lists the tenants, as in "blue=TOKEN,red=TOKEN", and a client's
// KVCACHE_TOKEN picks one. Without that, whoever reaches the server shares one tenant. If
// KVCACHE_SECRET is set, it must be the same on both sides.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// What server and client agree on.
const (
	blockSize = 64 << 10
	noticeID  = 1
	keyID     = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	err := run(ctx, os.Args[1:], ucp.Options{Secret: []byte(os.Getenv("KVCACHE_SECRET"))}, os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "kvcache:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, o ucp.Options, stdout io.Writer) (err error) {
	if len(args) == 0 || args[0] != "serve" && args[0] != "bench" {
		return errors.New("usage: kvcache serve|bench [flags]; -h lists them")
	}
	flags := flag.NewFlagSet("kvcache "+args[0], flag.ExitOnError)
	address := flags.String("address", "127.0.0.1:13338", "the server's `host:port`, or unix:PATH")
	options := flags.String("ucx", "", "`settings` such as TLS=rc,NET_DEVICES=mlx5_0:1")
	metrics := flags.String("metrics", "", "serve /debug/vars and /metrics at this `host:port`")
	var l load
	if args[0] == "bench" {
		flags.IntVar(&l.goroutines, "goroutines", 16, "how many share the connection")
		flags.IntVar(&l.batch, "batch", 16, "blocks in a batch")
		flags.DurationVar(&l.duration, "time", 3*time.Second, "how long to run")
		flags.DurationVar(&l.timeout, "timeout", 30*time.Second, "the deadline to write and read a batch, reconnecting included")
	}
	if err := flags.Parse(args[1:]); err != nil || flags.NArg() > 0 {
		return fmt.Errorf("unexpected arguments %q; -h lists the flags", flags.Args())
	}

	if args[0] == "serve" {
		o.Slog = slog.Default() // which shows each endpoint and each refusal
	}
	node, err := ucp.NewContext(configure(o, *options))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }() // with its workers and memory
	worker, err := node.NewWorker(ucp.WorkerOptions{})
	if err != nil {
		return err
	}
	if *metrics != "" {
		listener, err := serveMetrics(*metrics, worker)
		if err != nil {
			return err
		}
		defer func() { _ = listener.Close() }()
		_, _ = fmt.Fprintf(stdout, "counters at http://%s\n", listener.Addr())
	}
	if args[0] == "bench" {
		return l.run(ctx, node, newClient(worker, *address, strings.TrimSpace(os.Getenv("KVCACHE_TOKEN"))), stdout)
	}
	all, err := newTenants(node, os.Getenv("KVCACHE_TENANTS"))
	if err != nil {
		return err
	}
	s, err := newServer(worker, *address, all)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(stdout, "serving %d blocks at %s\n", serverBlocks, s.listener.Addr())
	return s.serve(ctx, func(*tenant, []byte) { noticeCount.Add(1) })
}

// configure applies the user's option string. That cannot turn emulation on, and
// neither can the environment or a file: only Options.AllowEmulation does.
func configure(o ucp.Options, options string) ucp.Options {
	o.Config.Settings = []config.Setting{
		// tcp has no zero-copy path, and would open a port on every network.
		config.Soft("TLS", "^tcp"),
		config.OptionString(options),
	}
	return o
}
