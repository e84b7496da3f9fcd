package link

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/kernel/hostid"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	bootIDSize = len(hostid.ID{}.Boot)
	nameSize   = 16
)

// Host is a device address: the kernel's boot id and the network namespace,
// which together bound the reach of an abstract socket. Host names prove nothing.
// A part that /proc does not show is zero, and then only dialing tells.
type Host [bootIDSize + 8]byte

// ThisHost identifies where this process runs.
func ThisHost() (Host, error) {
	id, err := hostid.Read()
	return Host(binary.LittleEndian.AppendUint64(id.Boot[:], id.Namespace)), err
}

// differ reports whether two parts of a [Host] are known, and not the same.
func differ(a, b []byte) bool {
	unknown := make([]byte, len(a))
	return !bytes.Equal(a, b) && !bytes.Equal(a, unknown) && !bytes.Equal(b, unknown)
}

// Address implements [uct.Interface]. The interface's part is the version and
// the socket's random name.
func (i *Interface) Address() uct.Address {
	return uct.Address{Device: bytes.Clone(i.Host[:]), Interface: append([]byte{version}, i.name[:]...)}
}

// Reachable implements [uct.Interface].
func (i *Interface) Reachable(peer uct.Address) error {
	switch {
	case len(peer.Interface) > 0 && peer.Interface[0] != version:
		return fmt.Errorf("%w: the peer has version %d of %s and we have %d; use one release of ucxgo on both sides",
			ucs.ErrUnreachable, peer.Interface[0], i.Name, version)
	case len(peer.Device) != len(i.Host) || len(peer.Interface) != 1+nameSize:
		return fmt.Errorf("%w: %w: damaged %s address", ucs.ErrUnreachable, ucs.ErrInvalid, i.Name)
	case differ(peer.Device[:bootIDSize], i.Host[:bootIDSize]):
		return cause.Errorf(cause.Inapplicable, "%w: the peer is on another host (its boot id differs)", ucs.ErrUnreachable)
	case differ(peer.Device[bootIDSize:], i.Host[bootIDSize:]):
		return fmt.Errorf("%w: the peer is in another network namespace; share one between the containers, or dial a Unix socket",
			ucs.ErrUnreachable)
	}
	return nil
}

func (i *Interface) socketAddress(name []byte) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: "@ucxgo-" + i.Name + "-" + hex.EncodeToString(name)}
}
