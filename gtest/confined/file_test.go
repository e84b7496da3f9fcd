package confined_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucp"
)

// obeyAboutFile makes a memfd with the permissions N, registers it with the rights N, or reopens it to write.
func (g *guest) obeyAboutFile(o order, a *answer) error {
	const offset = 8
	switch o.Verb {
	case "memfd":
		fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
		if err != nil {
			return err
		}
		g.file = os.NewFile(uintptr(fd), "memfd")
		return errors.Join(g.file.Truncate(offset+regionSize), g.file.Chmod(os.FileMode(o.N)))
	case "file":
		mem, err := g.node.RegisterFile(g.file, offset, regionSize, ucp.Access(o.N))
		if err == nil {
			g.memories["file"], a.Data = mem, mem.Export()
		}
		return err
	}
	reopened, err := os.OpenFile(fmt.Sprint("/proc/self/fd/", g.file.Fd()), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return reopened.Close()
}

var (
	privateMemfd = order{Verb: "memfd", N: 0o600}
	offerToWrite = order{Verb: "file", N: int(ucp.RemoteRead | ucp.RemoteWrite)}
)

func TestAFileWithFewDescriptors(t *testing.T) {
	client, owner := pair(t, best)
	works := func() { client.expectImported(owner, best) }
	owner.do(privateMemfd)
	owner.keys["file"] = owner.squeeze(offerToWrite, works).Data
	client.squeeze(owner.importOf("file"), works)
	require.Equal(t, "shm", client.put(owner, "file"))
}
