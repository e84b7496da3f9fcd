package ucp_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// An endpoint's receives give all that its peer has sent, and then say how it has ended.
func ExampleEndpoint_RecvAnyActive() {
	ctx := context.Background()
	node, server, client := connectedPair()
	defer closeOrPanic(node)
	check(client.SendActive(ctx, 1, []byte("get"), nil))
	check(client.SendActive(ctx, 2, []byte("evict"), nil))
	check(client.Close())

	ep := must(server.Accept(ctx))
	for {
		m, err := ep.RecvAnyActive(ctx, nil, nil)
		if err != nil {
			fmt.Println("closed in order:", errors.Is(err, ucs.ErrPeerClosed))
			return
		}
		fmt.Printf("%d %s\n", m.Tag, m.Header)
	}
	// Output:
	// 1 get
	// 2 evict
	// closed in order: true
}

// A listener refuses unknown clients, and remembers who the others are.
func ExampleWorker_ListenWith() {
	ctx := context.Background()
	node := must(ucp.NewContext(ucp.Options{}))
	defer closeOrPanic(node)
	server, client := must(node.NewWorker(ucp.WorkerOptions{})), must(node.NewWorker(ucp.WorkerOptions{}))

	tenants := map[string]string{"token-1": "blue"}
	listener := must(server.ListenWith("127.0.0.1:0", ucp.ListenOptions{
		Admit: func(_ context.Context, c ucp.Client) (any, error) {
			if tenant, known := tenants[string(c.Hello)]; known {
				return tenant, nil
			}
			return nil, errors.New("unknown token")
		},
	}))
	address := listener.Addr().String()

	_, err := client.DialWith(ctx, address, ucp.DialOptions{Hello: []byte("token-0")})
	fmt.Println(errors.Unwrap(err))
	must(client.DialWith(ctx, address, ucp.DialOptions{Hello: []byte("token-1")}))
	fmt.Println(must(listener.Accept(ctx)).Value())
	// Output:
	// connection rejected: the listener says "unknown token"
	// blue
}

// The requests that are not done stay pending.
func ExampleWaitAny() {
	ctx := context.Background()
	node, server, ep := connectedPair()
	defer closeOrPanic(node)
	first := must(server.StartRecvTag(1, ucp.ExactMask, nil))
	second := must(server.StartRecvTag(2, ucp.ExactMask, nil))

	check(ep.SendTag(ctx, 2, nil))
	fmt.Println(must(ucp.WaitAny(ctx, first, second)), must(second.Wait(ctx)).Tag)

	check(ep.SendTag(ctx, 1, nil))
	select {
	case <-first.Done():
		fmt.Println(must(first.Wait(ctx)).Tag)
	case <-ep.Done():
	}
	// Output:
	// 1 2
	// 1
}

// Processes that share nothing but a socket file get shared memory.
func ExampleWorker_Listen_unix() {
	node := must(ucp.NewContext(ucp.Options{}))
	defer closeOrPanic(node)
	server, client := must(node.NewWorker(ucp.WorkerOptions{})), must(node.NewWorker(ucp.WorkerOptions{}))
	folder := must(os.MkdirTemp("/tmp", "cache"))
	defer func() { check(os.RemoveAll(folder)) }()
	path := folder + "/cache.sock"

	defer closeOrPanic(must(server.Listen("unix:" + path)))
	check(os.Chmod(path, 0o660)) // for the users of its group

	ep := must(client.Dial(context.Background(), "unix:"+path))
	fmt.Println(ep.Info().Lanes[0].Transport)
	// Output: shm
}
