// Nixl is an agent of NIXL, whose peer may be another copy or a program built on NIXL:
//
//	nixl serve 127.0.0.1:8888
//	nixl peek 127.0.0.1:8888
//
// serve offers a region, and prints the notifications that it gets. peek lists the regions of
// the agent that listens there, and reads the start of the first with a notification.
//
// NIXL authenticates nobody: whoever reaches the server's port can read and write its region.
// Both stay on loopback unless UCX_NET_DEVICES names other devices.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

const defaultAddress = "127.0.0.1:8888"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "nixl:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	roles := map[string]func(context.Context, *nixl.Agent, string, io.Writer) error{"serve": serve, "peek": peek}
	if len(args) == 1 {
		args = append(args, defaultAddress)
	}
	if len(args) != 2 || roles[args[0]] == nil {
		return errors.New("usage: nixl serve|peek [HOST:PORT]")
	}
	agent, err := nixl.NewAgent(fmt.Sprint(args[0], "-", os.Getpid()), nixl.Options{UCP: ucp.Options{
		AllowEmulation: true, // without RDMA, NIXL is reached by tcp
		Config:         config.Options{Settings: []config.Setting{config.Soft("NET_DEVICES", "lo")}},
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Close()) }()
	return roles[args[0]](ctx, agent, args[1], out)
}

func serve(ctx context.Context, agent *nixl.Agent, address string, out io.Writer) error {
	region, err := agent.Alloc(1<<20, ucp.RemoteRead|ucp.RemoteWrite)
	if err != nil {
		return err
	}
	copy(region.Bytes(), "hello from ucxgo")
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	serving, stop := context.WithCancelCause(ctx)
	go func() { stop(agent.Serve(listener)) }()
	_, err = fmt.Fprintf(out, "%s listens at %s\n", agent.Name(), listener.Addr())
	for err == nil {
		var n nixl.Notification
		if n, err = agent.Receive(serving); err == nil {
			_, err = fmt.Fprintf(out, "%q says %.200q\n", n.From, n.Message)
		}
	}
	stop(err)
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}

func peek(ctx context.Context, agent *nixl.Agent, address string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	peer, err := agent.Fetch(ctx, address)
	if err != nil {
		return err
	}
	lists, err := agent.Regions(peer)
	if err != nil {
		return err
	}
	if len(lists) == 0 {
		return fmt.Errorf("%q has registered no memory yet", peer)
	}
	start := lists[0].Descs[0]
	start.Length = min(start.Length, 16)
	buf := make([]byte, start.Length)
	err = agent.Read(ctx, peer, nixl.Transfer{
		Local: [][]byte{buf}, Remote: nixl.DescList{Kind: lists[0].Kind, Descs: []nixl.Desc{start}}, Notification: []byte("peeked"),
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%q has %+v\nthe first begins with %q\n", peer, lists, buf)
	return err
}
