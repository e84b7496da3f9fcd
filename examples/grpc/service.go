package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// service is written out, where a real program has protoc generate it.
var service = grpc.ServiceDesc{
	ServiceName: "example",
	Methods:     []grpc.MethodDesc{{MethodName: "Greet", Handler: greet}},
	Streams:     []grpc.StreamDesc{{StreamName: "Echo", Handler: echo, ClientStreams: true, ServerStreams: true}},
}

// greet tells a client which transport carries its calls.
func greet(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's order
	var name wrapperspb.StringValue
	if err := decode(&name); err != nil {
		return nil, err
	}
	for _, lane := range endpointOf(ctx).Info().Lanes {
		if lane.Messages {
			return wrapperspb.String(fmt.Sprintf("hello %s, over %s", name.Value, lane.Transport)), nil
		}
	}
	return nil, errors.New("the endpoint has ended")
}

// echo sends each message back.
func echo(_ any, stream grpc.ServerStream) error {
	for {
		var m wrapperspb.BytesValue
		if err := stream.RecvMsg(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(&m); err != nil {
			return err
		}
	}
}

func callGreet(ctx context.Context, client *grpc.ClientConn, name string, options ...grpc.CallOption) (string, error) {
	var answer wrapperspb.StringValue
	err := client.Invoke(ctx, "/example/Greet", wrapperspb.String(name), &answer, options...)
	return answer.Value, err
}
