package ucp_test

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// The owner of some memory hands out an address and a key, and a peer uses the
// memory. They are usually two processes. In these examples, must and check panic
// on an error.
func Example() {
	ctx := context.Background()

	owner := must(ucp.NewContext(ucp.Options{}))
	defer closeOrPanic(owner)
	mem := must(owner.Alloc(1<<20, ucp.RemoteRead|ucp.RemoteWrite))
	address, key := must(owner.NewWorker(ucp.WorkerOptions{})).Address(), mem.Export()

	node := must(ucp.NewContext(ucp.Options{}))
	defer closeOrPanic(node)
	worker := must(node.NewWorker(ucp.WorkerOptions{}))
	ep := must(worker.Connect(ctx, address))
	remote := must(ep.Import(ctx, key))

	check(remote.Put(ctx, 0, []byte("hello")))
	check(ep.Flush(ctx)) // now the owner's CPU sees it
	fmt.Println(string(mem.Bytes()[:5]))

	err := remote.Put(ctx, remote.Len(), []byte("past the end"))
	fmt.Println(errors.Is(err, ucs.ErrAccess))
	// Output:
	// hello
	// true
}

// The owner hears of a batch only when all of it has landed.
func ExampleEndpoint_PutBatch() {
	ctx := context.Background()
	owner, server, ep := connectedPair()
	defer closeOrPanic(owner)
	mem := must(owner.Alloc(4096, ucp.RemoteWrite))
	remote := must(ep.Import(ctx, mem.Export()))

	const stored = 1
	check(ep.PutBatch(ctx, ucp.Batch{
		Blocks: []ucp.Block{
			{Remote: remote, Offset: 0, Data: []byte("key")},
			{Remote: remote, Offset: 1024, Data: []byte("value")},
		},
		Notice: &ucp.Notice{ID: stored, Header: []byte("entry 7")},
	}))

	notice := must(server.RecvActive(ctx, stored, nil, nil))
	fmt.Printf("%s: %s=%s\n", notice.Header, mem.Bytes()[:3], mem.Bytes()[1024:1029])
	// Output: entry 7: key=value
}

// A receive takes the oldest message whose tag agrees in the bits of the mask.
func ExampleWorker_RecvTag() {
	ctx := context.Background()
	node, server, ep := connectedPair()
	defer closeOrPanic(node)

	check(ep.SendTag(ctx, 0x101, []byte("first")))
	check(ep.SendTag(ctx, 0x202, []byte("second")))

	buf := make([]byte, 64)
	info := must(server.RecvTag(ctx, 0x202, ucp.ExactMask, buf))
	fmt.Printf("%#x %s\n", info.Tag, buf[:info.Length])
	info = must(server.RecvTag(ctx, 0x100, 0xf00, buf))
	fmt.Printf("%#x %s\n", info.Tag, buf[:info.Length])
	// Output:
	// 0x202 second
	// 0x101 first
}

// The receiver sees the header and the length before it picks a buffer, and answers
// on the endpoint that the message came from.
func ExampleWorker_RecvActive() {
	ctx := context.Background()
	node, server, ep := connectedPair()
	defer closeOrPanic(node)

	const upload = 1
	served := make(chan error)
	go func() {
		msg := must(server.RecvActive(ctx, upload, nil, nil))
		payload := make([]byte, min(msg.Length, 16<<20)) // the length is the peer's word
		check(msg.Read(ctx, payload))
		_, err := fmt.Fprintf(msg.From.Stream(), "%s has %d bytes", msg.Header, len(payload))
		served <- errors.Join(err, msg.From.Close())
	}()

	check(ep.SendActive(ctx, upload, []byte("weights"), make([]byte, 1<<20)))
	fmt.Printf("%s\n", must(io.ReadAll(ep.Stream())))
	check(<-served)
	// Output: weights has 1048576 bytes
}

// A pipeline keeps a window of requests in flight, and waits for each once.
func ExampleRequest() {
	ctx := context.Background()
	owner, _, ep := connectedPair()
	defer closeOrPanic(owner)
	mem := must(owner.Alloc(26, ucp.RemoteWrite))
	remote := must(ep.Import(ctx, mem.Export()))

	const window = 4
	data := []byte("abcdefghijklmnopqrstuvwxyz")
	var inFlight []ucp.Request
	for at := 0; at < len(data); at += 2 {
		if len(inFlight) == window {
			check(inFlight[0].Wait(ctx))
			inFlight = inFlight[1:]
		}
		inFlight = append(inFlight, must(remote.StartPut(uint64(at), data[at:at+2])))
	}
	for _, request := range inFlight {
		check(request.Wait(ctx))
	}
	check(ep.Flush(ctx))
	fmt.Printf("%s\n", mem.Bytes())
	// Output: abcdefghijklmnopqrstuvwxyz
}

// The port only introduces the workers. On one host the stream runs over shared memory.
func ExampleWorker_Listen() {
	ctx := context.Background()
	node := must(ucp.NewContext(ucp.Options{}))
	defer closeOrPanic(node)

	listener := must(must(node.NewWorker(ucp.WorkerOptions{})).Listen("127.0.0.1:0"))
	served := make(chan error)
	go func() {
		conn := must(listener.Streams().Accept()) // or http.Serve(listener.Streams(), handler)
		_, err := io.WriteString(conn, "welcome")
		served <- errors.Join(err, conn.Close())
	}()

	client := must(node.NewWorker(ucp.WorkerOptions{}))
	ep := must(client.Dial(ctx, listener.Addr().String()))
	fmt.Printf("%s\n", must(io.ReadAll(ep.Stream())))
	check(<-served)
	// Output: welcome
}

// TCP has no native put, so a put over it is refused unless the program allows emulation.
func ExampleOptions_emulation() {
	ctx := context.Background()
	onlyTCP := config.Options{Settings: []config.Setting{config.OptionString("TLS=tcp,NET_DEVICES=lo")}}

	for _, allow := range []bool{false, true} {
		node := must(ucp.NewContext(ucp.Options{Config: onlyTCP, AllowEmulation: allow}))
		server, client := must(node.NewWorker(ucp.WorkerOptions{})), must(node.NewWorker(ucp.WorkerOptions{}))
		mem := must(node.Alloc(4096, ucp.RemoteWrite))
		remote := must(must(client.Connect(ctx, server.Address())).Import(ctx, mem.Export()))

		data := []byte("hello")
		if err := remote.Put(ctx, 0, data); errors.Is(err, ucs.ErrNoZeroCopy) {
			fmt.Println("refused")
		} else {
			check(err)
			plan := must(remote.Explain(ucp.OpPut, data))
			fmt.Println("over", plan.Lanes, "emulated:", plan.Emulated)
		}
		check(node.Close())
	}
	// Output:
	// refused
	// over [tcp/lo] emulated: true
}

// connectedPair returns a context, one of its workers, and an endpoint to that from another.
func connectedPair() (*ucp.Context, *ucp.Worker, *ucp.Endpoint) {
	node := must(ucp.NewContext(ucp.Options{}))
	server, client := must(node.NewWorker(ucp.WorkerOptions{})), must(node.NewWorker(ucp.WorkerOptions{}))
	return node, server, must(client.Connect(context.Background(), server.Address()))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func closeOrPanic(c io.Closer) { check(c.Close()) }
