package ucp_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// At level info, each side logs one line when an endpoint opens, and one when it ends.
func ExampleOptions_slog() {
	brief := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key != slog.MessageKey && a.Key != "transport" && a.Key != "reason" {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: brief}))
	shm := config.Options{Environ: []string{"UCX_TLS=shm"}}
	node := must(ucp.NewContext(ucp.Options{Slog: logger, Config: shm}))
	defer closeOrPanic(node)
	other := must(ucp.NewContext(ucp.Options{Config: shm}))
	defer closeOrPanic(other)

	client, server := must(node.NewWorker(ucp.WorkerOptions{})), must(other.NewWorker(ucp.WorkerOptions{}))
	check(must(client.Connect(context.Background(), server.Address())).Close())
	// Output:
	// msg="endpoint opened" transport=shm
	// msg="endpoint ended" reason="closed by us"
}

// Gauges and traffic by transport, in Prometheus's text format.
func ExampleWorker_Gauges() {
	ctx := context.Background()
	node := must(ucp.NewContext(ucp.Options{Config: config.Options{Environ: []string{"UCX_TLS=posix"}}}))
	defer closeOrPanic(node)
	client, server := must(node.NewWorker(ucp.WorkerOptions{})), must(node.NewWorker(ucp.WorkerOptions{}))
	must(node.Alloc(4096, ucp.RemoteRead))
	ep := must(client.Connect(ctx, server.Address()))
	check(ep.SendTag(ctx, 1, []byte("unread")))
	check(ep.SendTag(ctx, 2, nil))
	must(server.RecvTag(ctx, 2, ucp.ExactMask, nil))

	gauges := server.Gauges()
	for name, value := range gauges.All() {
		fmt.Printf("ucx_%s %d\n", name, value)
	}
	for transport, traffic := range server.TrafficByTransport() {
		fmt.Printf("ucx_transport_endpoints{transport=%q} %d\n", transport, gauges.EndpointsByTransport[transport])
		for name, value := range traffic.All() {
			fmt.Printf("ucx_transport_%s_total{transport=%q} %d\n", name, transport, value)
		}
	}
	// Output:
	// ucx_endpoints 1
	// ucx_unexpected_bytes 6
	// ucx_registered_bytes 4096
	// ucx_transport_endpoints{transport="shm"} 1
	// ucx_transport_sent_bytes_total{transport="shm"} 0
	// ucx_transport_received_bytes_total{transport="shm"} 6
	// ucx_transport_rma_bytes_total{transport="shm"} 0
}
