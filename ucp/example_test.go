package ucp_test

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func closeOrPanic(c io.Closer) { must(0, c.Close()) }

func Example() {
	ctx := context.Background()

	// The owner, which is usually another process, sends these two by any means.
	owner := must(ucp.NewContext(ucp.Options{}))
	defer closeOrPanic(owner)
	mem := must(owner.Alloc(1<<20, ucp.RemoteRead|ucp.RemoteWrite))
	address, key := must(owner.NewWorker(ucp.WorkerOptions{})).Address(), mem.Export()

	node := must(ucp.NewContext(ucp.Options{}))
	defer closeOrPanic(node)
	worker := must(node.NewWorker(ucp.WorkerOptions{}))
	ep := must(worker.Connect(ctx, address))
	remote := must(ep.Import(ctx, key))

	if err := errors.Join(remote.Put(ctx, 0, []byte("hello")), ep.Flush(ctx)); err != nil {
		panic(err)
	}
	fmt.Println(string(mem.Bytes()[:5]))
	fmt.Println(errors.Is(remote.Put(ctx, remote.Len(), []byte("!")), ucs.ErrAccess))
	// Output:
	// hello
	// true
}
