package ucp_test

import (
	"context"
	"fmt"
	"os"

	"github.com/ucxgo/ucxgo/ucp"
)

// A cache offers a part of a file. A peer on the same host maps it, even if its user may not
// open the file. That peer can then read all of the file, so keep secrets in another.
func ExampleContext_RegisterFile() {
	ctx := context.Background()
	owner, _, ep := connectedPair()
	defer closeOrPanic(owner)

	file := must(os.CreateTemp("", "cache"))
	check(os.Remove(file.Name()))
	must(file.WriteString("header|value"))
	mem := must(owner.RegisterFile(file, 7, 5, ucp.RemoteRead))
	check(file.Close()) // the Memory does not need it

	remote := must(ep.Import(ctx, mem.Export()))
	value := make([]byte, remote.Len())
	check(remote.Get(ctx, 0, value))
	fmt.Println(string(value))
	// Output: value
}

// A server answers clients from a pool to which only its replicas are to have the key.
func ExampleOptions_withholdKeys() {
	ctx := context.Background()
	node := must(ucp.NewContext(ucp.Options{WithholdKeys: true}))
	defer closeOrPanic(node)
	pool := must(node.Alloc(64<<20, ucp.RemoteRead|ucp.RemoteWrite))

	other, client, _ := connectedPair()
	defer closeOrPanic(other)
	ep := must(must(node.NewWorker(ucp.WorkerOptions{})).Connect(ctx, client.Address()))

	send := must(ep.StartSendTag(1, pool.Bytes()[:1<<20])) // the client gets these bytes, and no way to the rest
	info := must(client.RecvTag(ctx, 1, ucp.ExactMask, make([]byte, 1<<20)))
	check(send.Wait(ctx))
	fmt.Println(info.Length)
	// Output: 1048576
}
