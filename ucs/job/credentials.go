package job

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"syscall"
)

// Credentials are what a Cray network demands of a job's RDMA traffic.
type Credentials struct {
	// ProtectionTag and Cookie are those of Gemini and Aries.
	ProtectionTag *uint8
	Cookie        *uint32
	// VNIs are Slingshot's virtual networks, at most [MaxVNIs].
	VNIs []uint16
	// Allocation is the batch system's id of the job, if there are credentials. The steps of
	// one job may each have their own, and still belong together.
	Allocation string
}

const (
	// ccmFile is written for a job in cluster compatibility mode.
	ccmFile = "/tmp/ccm_alps_info"
	// MaxVNIs is the most that [Credentials] hold.
	MaxVNIs = 16
)

func (s *source) ccmCredentials() Credentials {
	data, ok := s.file(ccmFile, syscall.O_NOFOLLOW, trusted)
	if !ok {
		return Credentials{}
	}
	c, err := parseCCM(data)
	if err != nil {
		s.bad(ccmFile, err)
	}
	return c
}

// trusted refuses a file of another user, or one that all may write.
func trusted(info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("its owner is user %d, who is neither root nor this process's user", stat.Uid)
	}
	if info.Mode().Perm()&0o002 != 0 {
		return errors.New("every user may write to it")
	}
	return nil
}

// parseCCM reads version:4 tag:1 padding:3 cookie:4, in the machine's byte order.
func parseCCM(data []byte) (Credentials, error) {
	const size, newest = 12, 1
	if len(data) != size {
		return Credentials{}, fmt.Errorf("expected %d bytes, found %d", size, len(data))
	}
	if version := binary.NativeEndian.Uint32(data); version > newest {
		return Credentials{}, fmt.Errorf("expected a version up to %d, found %d", newest, version)
	}
	return Credentials{ProtectionTag: new(data[4]), Cookie: new(binary.NativeEndian.Uint32(data[8:]))}, nil
}

// credentials adds the environment's to those of the file.
func (s *source) credentials(c Credentials) Credentials {
	if c.Cookie == nil {
		if tags := s.secrets("PMI_GNI_PTAG", ":", math.MaxUint8); tags != nil {
			c.ProtectionTag = new(uint8(tags[0]))
		}
		if cookies := s.secrets("PMI_GNI_COOKIE", ":", math.MaxUint32); cookies != nil {
			c.Cookie = new(uint32(cookies[0]))
		}
	}
	vnis := s.secrets("SLINGSHOT_VNIS", ",", math.MaxUint16)
	if len(vnis) > MaxVNIs {
		s.bad("SLINGSHOT_VNIS", fmt.Errorf("expected at most %d VNIs", MaxVNIs))
		return c
	}
	for _, vni := range vnis {
		c.VNIs = append(c.VNIs, uint16(vni))
	}
	return c
}

// secrets reads a list of numbers, which an error does not quote.
func (s *source) secrets(name, separator string, most int) []int {
	if s.env[name] == "" {
		return nil
	}
	numbers, err := parseNumbers(s.env[name], separator, most)
	if err != nil {
		s.bad(name, err)
	}
	return numbers
}
