//go:build !race

package ibmock

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

func copyUnwatched(to, from []byte) { copy(to, from) }

// publish stores an aligned word after all earlier stores.
func publish(to, from []byte) { word.At32(to).Store(binary.NativeEndian.Uint32(from)) }
