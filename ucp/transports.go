package ucp

import (
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
)

// DefaultTransports returns the built-in transports. Append to it to add one of
// your own to [Options.Transports].
func DefaultTransports() []uct.Transport {
	return []uct.Transport{sm.Self(), sm.Shm(), sm.CMA()}
}
