package config_test

import (
	"fmt"
	"net/netip"
	"os"

	"github.com/ucxgo/ucxgo/ucs/config"
)

func Example() {
	// These are usually package-level variables.
	ib := config.NewTable("IB", "InfiniBand", nil)
	rc := config.NewTable("RC", "RC", ib)
	level := config.Declare(ib, "SL", "0", config.Int(0, 15), "Service level.").Via(rc)
	segment := config.Declare(rc, "SEG_SIZE", "8k", config.Size(64, 1<<30), "Size of a bounce buffer.")

	cfg, err := config.Load(config.Options{
		Environ:  []string{"UCX_IB_SL=3", "UCX_RC_SEGSIZE=1M"},
		Files:    []string{},
		Settings: []config.Setting{config.Soft("RC_SL", "1"), config.OptionString("RC_SEG_SIZE=1.5KiB")},
	}, rc)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(level.Name(), "is", level.Get(cfg), "from", level.Source(cfg))
	fmt.Println(segment.Name(), "is", segment.Get(cfg))
	fmt.Println(cfg.Warnings()[0])
	// Output:
	// UCX_RC_SL is 3 from environment variable UCX_IB_SL
	// UCX_RC_SEG_SIZE is 1536
	// unknown key UCX_RC_SEGSIZE (from environment variable UCX_RC_SEGSIZE); did you mean UCX_RC_SEG_SIZE?
}

func ExampleType() {
	address := config.Type[netip.Addr]{Syntax: "an IP address", Parse: netip.ParseAddr, Format: netip.Addr.String}
	table := config.NewTable("QUIC", "QUIC transport", nil)
	config.Declare(table, "BIND", "::", address, "Address to listen on.")

	cfg, err := config.Load(config.Options{Environ: []string{"UCX_QUIC_BIND='2001:DB8:0::1'"}, Files: []string{}}, table)
	if err == nil {
		err = cfg.Print(os.Stdout, false)
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// UCX_QUIC_BIND=2001:db8::1
	// UCX_WARN_UNUSED_ENV_VARS=y
}
