package main

import (
	"context"
	"fmt"
	"net"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ucxgo/ucxgo/ucp"
)

// rawCodec carries a *[]byte as it is, so that no code need be generated.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = slices.Clone(data)
	return nil
}

func serveGRPC(w *ucp.Worker) (net.Addr, error) {
	listener, err := listenStreams(w)
	if err != nil {
		return nil, err
	}
	echo := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		body := new([]byte)
		return body, decode(body)
	}
	server := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "load", Methods: []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}}}, nil)
	go func() { exit(server.Serve(listener)) }()
	return listener.Addr(), nil
}

// dialGRPC has all callers share one connection.
func dialGRPC(w *ucp.Worker, address string, callers int) ([]call, error) {
	dial := streamDialer(w)
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{})),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return dial(ctx, "tcp", address) }))
	if err != nil {
		return nil, err
	}
	body := make([]byte, requestSize)
	invoke := func() error {
		var answer []byte
		err := conn.Invoke(context.Background(), "/load/Echo", &body, &answer)
		if err == nil && len(answer) != requestSize {
			err = fmt.Errorf("the answer has %d bytes", len(answer))
		}
		return err
	}
	return slices.Repeat([]call{invoke}, callers), nil
}
