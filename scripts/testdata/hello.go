// Hello is what check-install builds in a new module. It puts a word into its own memory.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	node := must(ucp.NewContext(ucp.Options{}))
	owner, writer := must(node.NewWorker(ucp.WorkerOptions{})), must(node.NewWorker(ucp.WorkerOptions{}))
	mem := must(node.Alloc(4096, ucp.RemoteRead|ucp.RemoteWrite))
	ep := must(writer.Connect(ctx, owner.Address()))
	check(must(ep.Import(ctx, mem.Export())).Put(ctx, 0, []byte("hello")))
	check(ep.Flush(ctx))
	fmt.Println(string(mem.Bytes()[:5]))
	check(node.Close())
}
