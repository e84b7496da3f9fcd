module example.com/unixsock

go 1.26.0

require (
	github.com/stretchr/testify v1.12.1
	github.com/ucxgo/ucxgo v0.0.0
	go.uber.org/zap v1.28.0
)

require (
	go.uber.org/goleak v1.3.0 // indirect
	go.uber.org/multierr v1.10.0 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

// In a copy, point this at your checkout, or drop it and require a release.
replace github.com/ucxgo/ucxgo => ../..
