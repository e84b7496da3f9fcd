package gtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
)

func TestNodesKeepTCPOnLoopback(t *testing.T) {
	settings := func(o ucp.Options) string {
		isolate(&o.Config)
		confine(&o)
		cfg, err := ucp.LoadConfig(o)
		require.NoError(t, err)
		require.Empty(t, cfg.Warnings())
		var text strings.Builder
		require.NoError(t, cfg.Print(&text, false))
		return text.String()
	}
	require.Contains(t, settings(ucp.Options{}), "UCX_TCP_NETDEVS=lo\n")
	require.Contains(t, settings(ucp.Options{Transports: ucp.DefaultTransports()}), "UCX_TCP_NETDEVS=lo\n")
	require.Contains(t, settings(ucp.Options{Config: Env("UCX_NET_DEVICES=eth0")}), "UCX_TCP_NETDEVS=all\n")
	require.Contains(t, settings(ucp.Options{Config: Env("UCX_TCP_NETDEVS=eth0")}), "UCX_TCP_NETDEVS=eth0\n")
	require.NotContains(t, settings(ucp.Options{Transports: []uct.Transport{ucp.RDMATransport(nil)}}), "UCX_TCP_")
}
