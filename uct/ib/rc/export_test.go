package rc

import "github.com/ucxgo/ucxgo/uct"

// SetFirstSerial makes the next endpoint of an interface number its requests from first+1.
func SetFirstSerial(of uct.Pairer, first uint32) {
	of.(*iface).tx.firstSerial = serial(first) - serialStep
}
