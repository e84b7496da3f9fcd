package adapter

import (
	"errors"
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// CreateQP makes a QP out of the rank's share, with less inline data if the device
// refuses as much as init asks for: no query tells that limit. Errors name op.
func (v *View) CreateQP(op string, init verbs.QPInit) (verbs.QP, error) {
	if err := v.Device.qps.take(); err != nil {
		return nil, err
	}
	for ; ; init.Inline /= 2 {
		qp, err := v.Queues.CreateQP(init)
		if err == nil {
			return qp, nil
		}
		if init.Inline == 0 || !errors.Is(err, syscall.EINVAL) {
			return nil, v.Device.qps.refused(op, err)
		}
	}
}

// CloseQP is called once for each QP of [View.CreateQP].
func (v *View) CloseQP(qp verbs.QP) error {
	err := qp.Close()
	if err == nil {
		v.Device.qps.giveBack()
	}
	return err
}
