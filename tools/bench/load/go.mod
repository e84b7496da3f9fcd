module github.com/ucxgo/ucxgo/tools/bench/load

go 1.26.0

require (
	github.com/ucxgo/ucxgo v0.0.0
	golang.org/x/sys v0.50.0
	google.golang.org/grpc v1.86.0
)

require (
	go.uber.org/multierr v1.10.0 // indirect
	go.uber.org/zap v1.28.0 // indirect
	golang.org/x/net v0.64.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/ucxgo/ucxgo => ../../..
