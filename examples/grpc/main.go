// Grpc runs an unchanged gRPC over ucp streams, so that calls travel by shared memory or RDMA:
//
//	grpc serve 127.0.0.1:13340
//	grpc greet 127.0.0.1:13340
//
// With a certificate in GRPC_CERT, and for the server its key in GRPC_KEY, both sides use TLS.
// Whoever reaches the server's port may connect, unless both have the same GRPC_SECRET.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "grpc:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (err error) {
	if len(args) != 2 || args[0] != "serve" && args[0] != "greet" {
		return errors.New("usage: grpc serve|greet HOST:PORT")
	}
	security, err := loadCredentials(args[0] == "serve")
	if err != nil {
		return err
	}
	node, err := ucp.NewContext(ucp.Options{
		Secret: []byte(os.Getenv("GRPC_SECRET")),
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
	if args[0] == "serve" {
		return serve(ctx, worker, args[1], security)
	}

	client, err := newClient(worker, args[1], grpc.WithTransportCredentials(security))
	if err != nil {
		return err
	}
	answer, err := callGreet(ctx, client, "world")
	if err == nil {
		fmt.Println(answer)
	}
	return errors.Join(err, client.Close())
}

func loadCredentials(server bool) (credentials.TransportCredentials, error) {
	switch certificate := os.Getenv("GRPC_CERT"); {
	case certificate == "":
		return insecure.NewCredentials(), nil
	case server:
		return credentials.NewServerTLSFromFile(certificate, os.Getenv("GRPC_KEY"))
	default:
		return credentials.NewClientTLSFromFile(certificate, "")
	}
}

// serve answers calls until ctx ends, and then finishes those that it has.
func serve(ctx context.Context, worker *ucp.Worker, address string, security credentials.TransportCredentials) error {
	listener, err := worker.Listen(address)
	if err != nil {
		return err
	}
	fmt.Println("serving at", listener.Addr())
	server := grpc.NewServer(grpc.Creds(security))
	server.RegisterService(&service, nil)
	defer context.AfterFunc(ctx, server.GracefulStop)()
	if err := server.Serve(endpointListener{listener.Streams()}); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
