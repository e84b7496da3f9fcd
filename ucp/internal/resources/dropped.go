package resources

import (
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Dropped lists the transports and devices that are not in use.
type Dropped []uct.Dropped

func nameOf(d uct.Dropped) string { return strings.TrimSuffix(d.Name+"/"+d.Device, "/") }

// Reasons returns a line for each.
func (dropped Dropped) Reasons() []string {
	reasons := make([]string, len(dropped))
	for i, d := range dropped {
		reasons[i] = fmt.Sprintf("%s: %v", nameOf(d), d.Reason)
	}
	return reasons
}

// For returns the first reason that matches a status, or nil.
func (dropped Dropped) For(status error) error {
	for _, d := range dropped {
		if err := mmap.Descriptors("open", d.Reason); errors.Is(err, status) {
			return fmt.Errorf("%s: %w", nameOf(d), err)
		}
	}
	return nil
}

// Check says why a context or worker cannot do with the number of resources that it
// has opened. A lack of descriptors is an error even if some did open: it may pass,
// and the worker would keep its worse paths for good.
func (dropped Dropped) Check(opened int, logger *zap.Logger) error {
	if err := dropped.For(ucs.ErrExhausted); err != nil {
		return err
	}
	limit := dropped.For(ucs.ErrLimit)
	if opened == 0 {
		status := ucs.ErrUnsupported
		if limit != nil {
			status = ucs.ErrLimit
		}
		return fmt.Errorf("%w: no transport is usable (%s)", status, strings.Join(dropped.Reasons(), "; "))
	}
	if limit != nil {
		logger.Warn("going on without a device", zap.Error(limit))
	}
	return nil
}
