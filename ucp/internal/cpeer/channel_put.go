package cpeer

import (
	"github.com/ucxgo/ucxgo/uct"
)

// BeginPut implements [bulk.PutTarget]. C needs no wireup for such a put, and may give it a
// channel of its own, so all that admits it is the region's random address.
func (c *channel) BeginPut(address, length uint64) []byte {
	if c.named {
		e := c.source.Endpoint
		if !e.Receiving() {
			return nil
		}
		e.Heard()
	}
	memory := c.worker.core.Memory
	memory.BeginServing()
	_, target := memory.Target(address, length, uct.RemoteWrite)
	if target == nil {
		memory.EndServing()
	}
	return target
}

// EndPut implements [bulk.PutTarget].
func (c *channel) EndPut() { c.worker.core.Memory.EndServing() }
