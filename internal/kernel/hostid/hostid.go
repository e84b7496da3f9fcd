// Package hostid tells which kernel and network namespace this process is in,
// which together bound the reach of loopback and of abstract sockets.
package hostid

import (
	"encoding/hex"
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
)

// ID has a zero for each part that /proc does not show.
type ID struct {
	Boot      [16]byte // the kernel's boot id, in the order of its text
	Namespace uint64   // the inode of the network namespace
}

// Read returns an error, beside what it could learn, only if a limit is in the way.
func Read() (ID, error) {
	var id ID
	var namespace unix.Stat_t
	if unix.Stat("/proc/self/ns/net", &namespace) == nil {
		id.Namespace = namespace.Ino
	}
	text, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err := mmap.Limit("identify this host", err); errors.Is(err, ucs.ErrLimit) {
		return id, err
	}
	boot, err := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(string(text)), "-", ""))
	if err == nil && len(boot) == len(id.Boot) {
		copy(id.Boot[:], boot)
	}
	return id, nil
}
