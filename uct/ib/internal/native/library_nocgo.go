//go:build !cgo

package native

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var errNoCgo = fmt.Errorf("this program was built without cgo, so it cannot load libibverbs; "+
	"build it with CGO_ENABLED=1 and a C compiler%.0w", ucs.ErrUnsupported)

type library struct{}

func load(string) (*library, error) { return &library{}, nil }

func (*library) devices() ([]string, error) { return nil, errNoCgo }

func (*library) open(string, func(verbs.Event)) (verbs.Device, error) { return nil, errNoCgo }
