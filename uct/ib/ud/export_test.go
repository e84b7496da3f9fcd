package ud

import "github.com/ucxgo/ucxgo/uct"

// Resolving returns how many address handles an interface waits for.
func Resolving(i uct.Interface) int { return i.(*iface).resolver.Pending() }
