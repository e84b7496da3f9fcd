//go:build !cgo

package native

import (
	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var errNoCgo = cause.Errorf(cause.Library, "this program was built without cgo, so it cannot load libibverbs%.0w", ucs.ErrUnsupported).
	Fix("build it with CGO_ENABLED=1 and a C compiler")

type library struct{}

func load(string) (*library, error) { return &library{}, nil }

func (*library) devices() ([]string, error) { return nil, errNoCgo }

func (*library) open(string, func(verbs.Event)) (verbs.Device, error) { return nil, errNoCgo }
