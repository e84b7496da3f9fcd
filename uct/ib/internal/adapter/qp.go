package adapter

import (
	"errors"
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// CreateQP makes a QP, with less inline data if the device refuses as much as
// init asks for. No query tells a device's limit.
func (v *View) CreateQP(init verbs.QPInit) (verbs.QP, error) {
	for ; ; init.Inline /= 2 {
		if qp, err := v.Queues.CreateQP(init); init.Inline == 0 || !errors.Is(err, syscall.EINVAL) {
			return qp, err
		}
	}
}
