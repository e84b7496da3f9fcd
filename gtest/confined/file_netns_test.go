//go:build netns

package confined_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
)

func TestNetnsFiles(t *testing.T) {
	if os.Geteuid() != 0 {
		require.NoError(t, child.AsRoot(0, "-test.run=^"+t.Name()+"$"))
		return
	}
	var (
		pod, blind  = box{namespaces: unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWIPC}, box{script: "mount -t tmpfs none /proc"}
		offerToRead = order{Verb: "file", N: int(ucp.RemoteRead)}
	)
	for name, c := range map[string]struct{ client, owner box }{
		"two users": {box{user: 60001}, box{user: 60002}}, "two pods": {pod, pod}, "proc masked": {blind, blind},
	} {
		t.Run(name, func(t *testing.T) {
			client, owner := c.client.start(t).open(), c.owner.start(t).open()
			owner.do(privateMemfd)
			owner.keys["file"] = owner.do(offerToWrite).Data
			client.do(owner.connection())
			client.do(owner.importOf("file"))
			require.Equal(t, "shm", client.put(owner, "file"))
		})
	}
	t.Run("no writable descriptor stands in for a read-only one", func(t *testing.T) {
		owner := blind.start(t).open()
		owner.do(privateMemfd)
		require.Contains(t, owner.Ask(offerToRead).Err, "open it read-only")
	})
	t.Run("another user cannot reopen a memfd to write", func(t *testing.T) {
		box{user: 60001}.start(t) // which skips the test if there are no other users
		for _, offered := range []bool{false, true} {
			p := box{}.start(t).open()
			p.do(order{Verb: "memfd", N: 0o777})
			if offered {
				p.do(offerToRead)
			}
			p.do(order{Verb: "user", N: 60001})
			if a := p.Ask(order{Verb: "reopen"}); offered {
				require.Contains(t, a.Err, "permission denied")
			} else {
				require.Empty(t, a.Err)
				require.Contains(t, p.Ask(offerToRead).Err, "chmod o-w", "it cannot change another's file")
			}
		}
	})
}
