// Http runs net/http over ucp streams, so that requests travel by shared memory or RDMA:
//
//	http serve 127.0.0.1:13339
//	http get http://127.0.0.1:13339/debug/vars
//	http post http://127.0.0.1:13339/echo <file
//
// Whoever reaches the server's port may connect, unless both sides have the same
// HTTP_SECRET in their environment.
package main

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

const (
	defaultAddress = "127.0.0.1:13339"
	patience       = 30 * time.Second // for a header, and for the requests that a shutdown finds
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "http:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (err error) {
	if len(args) == 1 && args[0] == "serve" {
		args = append(args, defaultAddress)
	}
	if len(args) != 2 || args[0] != "serve" && args[0] != "get" && args[0] != "post" {
		return errors.New("usage: http serve [HOST:PORT] | get URL | post URL <FILE")
	}
	node, err := ucp.NewContext(ucp.Options{
		Secret: []byte(os.Getenv("HTTP_SECRET")),
		// tcp would open a port on every network. UCX_TLS=all brings it back.
		Config: config.Options{Settings: []config.Setting{config.Soft("TLS", "^tcp")}},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	worker, err := node.NewWorker(ucp.WorkerOptions{})
	if err != nil {
		return err
	}
	switch args[0] {
	case "get":
		return fetch(ctx, newClient(worker), http.MethodGet, args[1], nil, os.Stdout)
	case "post":
		return fetch(ctx, newClient(worker), http.MethodPost, args[1], os.Stdin, os.Stdout)
	}
	expvar.Publish("ucx", expvar.Func(func() any { return maps.Collect(worker.Stats().All()) }))
	listener, err := worker.Listen(args[1])
	if err != nil {
		return err
	}
	fmt.Printf("serving at http://%s\n", listener.Addr())
	return serve(ctx, listener)
}

// serve answers requests until ctx ends, and then finishes those that it has.
func serve(ctx context.Context, listener *ucp.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("GET /debug/vars", expvar.Handler())
	mux.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can
		if _, err := io.Copy(w, r.Body); err != nil {
			panic(http.ErrAbortHandler) // or a part would pass for the whole
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: patience}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener.Streams()) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return server.Shutdown(ctx)
}

// newClient returns a client whose every connection is an endpoint of worker.
func newClient(worker *ucp.Worker) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: worker.DialStream}}
}

func fetch(ctx context.Context, client *http.Client, method, url string, body io.Reader, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(out, response.Body)
	return err
}
