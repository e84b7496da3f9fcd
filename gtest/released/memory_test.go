//go:build released

package released_test

import (
	"os"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// The release has neither RegisterFile nor WithholdKeys, so these tests reach them indirectly.

func TestWithheldKeys(t *testing.T) {
	o := path{tls: "sm", devices: [2]string{"lo", "lo"}}.options(false)
	if !*isReleased {
		reflect.ValueOf(&o).Elem().FieldByName("WithholdKeys").SetBool(true)
	}
	s := newSide(t, *isReleased, o)
	s.connect()
	s.checkMessages("shm")
	s.checkShutdown()
}

// The release does not guard its accesses to a mapping, and knows of no offset.
func TestTheReleaseDoesNotMapAFile(t *testing.T) {
	for _, c := range []struct {
		name, tls string
		emulation bool
	}{{"cma", "sm", false}, {"emulated", "posix", true}, {"refused", "posix", false}} {
		t.Run(c.name, func(t *testing.T) {
			o := path{tls: c.tls, devices: [2]string{"lo", "lo"}}.options(false)
			o.AllowEmulation = c.emulation
			s := newSide(t, *isReleased, o)
			s.connect()
			if *isReleased {
				s.useFile(c.name == "refused")
			} else {
				s.offerFile()
			}
			s.checkShutdown()
		})
	}
}

const fileMessages = 5

func (s *side) offerFile() {
	const offset = 4099
	fd, err := unix.MemfdCreate("offered", unix.MFD_CLOEXEC)
	s.NoError(err)
	file := os.NewFile(uintptr(fd), "memfd")
	defer closeFiles(s.t, file)
	_, err = file.WriteAt(pattern(large, 1), offset)
	s.NoError(err)
	memory, err := any(s.Context).(interface {
		RegisterFile(*os.File, int64, int, ucp.Access) (*ucp.Memory, error)
	}).RegisterFile(file, offset, large, readWrite)
	s.NoError(err)

	s.swap(memory.Export())
	for range fileMessages {
		s.NoError(s.ep.SendTag(s.ctx, dataTag, memory.Bytes()))
		s.receiveTag(dataTag, memory.Bytes(), large, 1)
	}
	s.barrier()
	s.NoError(file.Truncate(0))
	s.barrier()
}

func (s *side) useFile(refused bool) {
	remote, err := s.ep.Import(s.ctx, s.swap(nil))
	s.NoError(err)
	buf := s.Alloc(large, readWrite).Bytes()
	if err := remote.Get(s.ctx, 0, buf); refused {
		s.ErrorIs(err, ucs.ErrNoZeroCopy)
		s.ErrorContains(err, "the owner did not register the region with this transport")
	} else {
		s.NoError(err)
		s.verify(buf, large, 1)
	}
	for range fileMessages {
		s.receiveTag(dataTag, buf, large, 1)
		s.NoError(s.ep.SendTag(s.ctx, dataTag, buf))
	}
	maps, err := os.ReadFile("/proc/self/maps")
	s.NoError(err)
	s.NotContains(string(maps), "memfd:offered")
	s.barrier()
	s.barrier()
	s.Error(remote.Get(s.ctx, 0, buf))
}
