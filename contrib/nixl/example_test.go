package nixl_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Without RDMA, agents need emulation.
var local = nixl.Options{UCP: ucp.Options{
	AllowEmulation: true,
	Config:         config.Options{Settings: []config.Setting{config.Firm("NET_DEVICES", "lo")}},
}}

// A store fills a worker's cache. Either could be a program built on NIXL. NIXL authenticates
// nobody, so these agents keep to loopback.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	store, worker := must(nixl.NewAgent("store", local)), must(nixl.NewAgent("worker", local))
	defer func() { check(store.Close()) }()
	defer func() { check(worker.Close()) }()

	// The worker's metadata reaches the store by any means.
	cache := must(worker.Alloc(4096, ucp.RemoteRead|ucp.RemoteWrite))
	peer := must(store.Load(worker.Metadata()))

	region := must(store.Regions(peer))[0].Descs[0]
	check(store.Write(ctx, peer, nixl.Transfer{
		Local: [][]byte{[]byte("keys"), []byte("values")},
		Remote: nixl.DescList{Kind: nixl.DRAM, Descs: []nixl.Desc{
			{Address: region.Address, Length: 4},
			{Address: region.Address + 2048, Length: 6},
		}},
		Notification: []byte("request 7"),
	}))

	n := must(worker.Receive(ctx))
	fmt.Printf("%s from %s: %s, %s\n", n.Message, n.From, cache.Bytes()[:4], cache.Bytes()[2048:][:6])
	// Output: request 7 from store: keys, values
}

// Agents meet over NIXL's socket, and one asks the other to read a list of descriptors.
func ExampleAgent_Serve() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	store, worker := must(nixl.NewAgent("store", local)), must(nixl.NewAgent("worker", local))
	defer func() { check(store.Close()) }()
	defer func() { check(worker.Close()) }()

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = store.Serve(listener) }() // until the agent is closed

	block := must(worker.Register([]byte("a block to keep"), ucp.RemoteRead))
	peer := must(worker.Exchange(ctx, listener.Addr().String()))
	list := nixl.DescList{Descs: []nixl.Desc{block.Desc()}}
	check(worker.Notify(ctx, peer, must(list.MarshalBinary())))

	n := must(store.Receive(ctx))
	var asked nixl.DescList
	check(asked.UnmarshalBinary(n.Message))
	check(store.Await(ctx, n.From)) // NIXL's notification can overtake its metadata
	buf := make([]byte, 15)
	check(store.Read(ctx, n.From, nixl.Transfer{Local: [][]byte{buf}, Remote: asked}))
	fmt.Printf("%s\n", buf)
	// Output: a block to keep
}
