package confined_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A filter binds the process that makes the call, and not its peers.
func TestCMADeniedBySeccomp(t *testing.T) {
	for _, call := range []int{unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV} {
		filtered, free := start(t), start(t).open()
		filtered.do(order{Verb: "seccomp", N: call})
		filtered.open().do(free.connection())
		filtered.expect(free, paths{"shm", "shm", "a seccomp filter refuses"})
		free.do(filtered.connection())
		free.expect(filtered, best)
	}
}

func TestAKernelLikeThatOfRHEL8(t *testing.T) {
	for env, want := range map[string]paths{"UCX_TLS=all": best, "UCX_TLS=tcp": {"tcp", "messages", "messages"}} {
		owner, peer := start(t, env), start(t)
		for _, p := range []*process{owner, peer} {
			p.do(order{Verb: "old kernel"})
			p.open()
		}
		peer.do(owner.connection())
		peer.expect(owner, want)
		if want != best {
			continue
		}

		text := []byte("only to be read")
		owner.keys["text"] = owner.do(order{Verb: "publish", Name: "text", Data: text}).Data
		peer.do(owner.importOf("text"))
		require.Equal(t, text, peer.do(order{Verb: "get", Name: "text", N: len(text)}).Data)
		require.Contains(t, peer.put(owner, "text"), "lacks RemoteWrite")
		// The region, and the guards of shm and cma.
		owner.do(order{Verb: "sh", Name: `test "$(find /proc/$PPID/fd -lname '/memfd:ucxgo*' -perm 0500 | wc -l)" = 3`})
		owner.do(order{Verb: "free", Name: "text"})
		require.Contains(t, peer.Ask(order{Verb: "get", Name: "text", N: 1}).Err, "closed the region")
	}
}
