package ucp_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

func TestMessagesArriveWhileKeysAreWithheld(t *testing.T) {
	const size = 1<<20 + 1
	for _, tls := range []string{"posix", "cma,tcp", "tcp", "rc_v", "rc_x", "ud_v"} {
		t.Run(tls, func(t *testing.T) {
			open := func(o ucp.Options) *gtest.Node { return gtest.NewNode(t, o) }
			if strings.Contains(tls, "_") {
				open = gtest.NewFabric(t, ibmock.RoCEHost()).NewNode
			}
			o := options(true, "UCX_TLS="+tls)
			lends := open(o)
			o.WithholdKeys = true
			withholds, want := open(o), fileBytes(size)
			for _, pair := range [][2]*gtest.Node{{lends, withholds}, {withholds, lends}, {withholds, open(o)}} {
				ep, src, dst := pair[0].Connect(pair[1]), pair[0].Alloc(size, readWrite).Bytes(), pair[1].Alloc(size, readWrite)
				copy(src, want)
				for _, n := range []int{size, 40 << 10, size} {
					clear(dst.Bytes())
					send, err := ep.StartSendTag(1, src[:n])
					require.NoError(t, err)
					_, err = pair[1].Worker.RecvTag(soon(t), 1, ucp.ExactMask, dst.Bytes())
					require.NoError(t, errors.Join(err, send.Wait(soon(t))))
					require.True(t, bytes.Equal(want[:n], dst.Bytes()[:n]))
				}
				require.NoError(t, pair[0].Import(ep, dst).Put(soon(t), 0, src[:8]), "an exported key works as ever")
			}
		})
	}
}
