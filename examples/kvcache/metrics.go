package main

import (
	"expvar"
	"fmt"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

// The server's own counters.
var (
	clientCount = expvar.NewInt("clients")
	noticeCount = expvar.NewInt("notices")
)

// serveMetrics serves the worker's counters until the listener is closed: for expvar
// at /debug/vars, and for Prometheus at /metrics. A process may call it once.
func serveMetrics(address string, worker *ucp.Worker) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	expvar.Publish("ucx", expvar.Func(func() any { return maps.Collect(worker.Stats().All()) }))

	mux := http.NewServeMux()
	mux.Handle("GET /debug/vars", expvar.Handler())
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for name, value := range worker.Stats().All() {
			_, _ = fmt.Fprintf(w, "# TYPE ucx_%[1]s_total counter\nucx_%[1]s_total %[2]d\n", name, value)
		}
		for name, value := range worker.Gauges().All() {
			_, _ = fmt.Fprintf(w, "# TYPE ucx_%[1]s gauge\nucx_%[1]s %[2]d\n", name, value)
		}
		_, _ = fmt.Fprintln(w, "# TYPE ucx_transport_bytes_total counter")
		for transport, t := range worker.TrafficByTransport() {
			_, _ = fmt.Fprintf(w, "ucx_transport_bytes_total{transport=%q} %d\n", transport, t.SentBytes+t.ReceivedBytes+t.RMABytes)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return listener, nil
}
