module github.com/ucxgo/ucxgo/examples/grpc

go 1.26.0

require (
	github.com/stretchr/testify v1.12.1
	github.com/ucxgo/ucxgo v0.0.0
	google.golang.org/grpc v1.86.0
	google.golang.org/protobuf v1.36.12
)

// In a copy, point this at your checkout, or drop it and require a release.
replace github.com/ucxgo/ucxgo => ../..

require (
	go.uber.org/multierr v1.10.0 // indirect
	go.uber.org/zap v1.28.0 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/net v0.64.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
)
