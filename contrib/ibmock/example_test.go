package ibmock_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Two ucp workers on two hosts, one of which dies. In a test, package gtest does
// the setting up and closing.
func Example() {
	ctx, fabric := context.Background(), ibmock.NewFabric(ibmock.Options{})
	open := func(host *ibmock.Host) *ucp.Context {
		return must(ucp.NewContext(ucp.Options{
			Transports: []uct.Transport{ucp.RDMATransport(host)},
			Config:     config.Options{Environ: []string{}, Files: []string{}}, // not this machine's
		}))
	}
	near, far := must(fabric.AddHost(ibmock.RoCEHost())), must(fabric.AddPeer(ibmock.RoCEHost()))
	client, server := open(near), open(far)

	address := must(server.NewWorker(ucp.WorkerOptions{})).Address()
	mem := must(server.Alloc(5, ucp.RemoteRead))
	copy(mem.Bytes(), "hello")

	ep := must(must(client.NewWorker(ucp.WorkerOptions{})).Connect(ctx, address))
	remote, buf := must(ep.Import(ctx, mem.Export())), make([]byte, 5)
	err := remote.Get(ctx, 0, buf)
	fmt.Println(string(buf), err)

	far.Kill()
	fmt.Println("peer failed:", errors.Is(remote.Get(ctx, 0, buf), ucs.ErrPeerFailed))
	fmt.Println("leaks:", errors.Join(client.Close(), server.Close(), fabric.Close()))
	// Output:
	// hello <nil>
	// peer failed: true
	// leaks: <nil>
}

// A host is a verbs.Provider. This one loses its link, and leaks a device.
func ExampleHost_PortDown() {
	fabric := ibmock.NewFabric(ibmock.Options{Seed: 1})
	host, err := fabric.AddHost(ibmock.RoCEHost())
	if err != nil {
		log.Fatal(err)
	}
	events := make(chan verbs.Event, 1)
	device, err := host.Open("mlx5_0", func(e verbs.Event) { events <- e })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(device.QueryGID(1, 3))

	if err := host.PortDown("mlx5_0", 1); err != nil {
		log.Fatal(err)
	}
	fmt.Println("port error:", (<-events).Type == verbs.EventPortError)
	fmt.Println(host.Sysfs().String("/sys/class/infiniband/mlx5_0/ports/1/state"))
	fmt.Println(fabric.Close())
	// Output:
	// ::ffff:198.18.0.1 <nil>
	// port error: true
	// 1: DOWN <nil>
	// ibmock: leak on host 0: mlx5_0 is still open
}
