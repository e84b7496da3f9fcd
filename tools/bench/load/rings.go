package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

// rings measures the shared memory of an endpoint, with both its ends, that has gone idle.
func (l *load) rings() error {
	const endpoints, trips, size = 50, 300, 8 << 10 // more than a ring holds
	if l.control {
		return errors.New("rings has no control")
	}
	pair, err := newWorkerPair(endpoints)
	if err != nil {
		return err
	}
	if err := pair.exchange(trips, make([]byte, size)); err != nil {
		return err
	}
	busy, err := residentShared()
	if err != nil {
		return err
	}
	time.Sleep(l.length)
	idle, err := residentShared()
	if err != nil {
		return err
	}
	return report(float64(idle)/1024/endpoints, "KiB an endpoint", fmt.Sprint(busy/1024/endpoints, " KiB right after the traffic"))
}

// exchange makes round trips on one endpoint after the other.
func (p *workerPair) exchange(trips int, buf []byte) error {
	for _, ep := range p.endpoints {
		for range trips {
			back, err := deliver(ep, p.far, buf)
			if err != nil {
				return err
			}
			if _, err := deliver(back, p.near, buf); err != nil {
				return err
			}
		}
	}
	return nil
}

// deliver returns the other end of ep.
func deliver(ep *ucp.Endpoint, to *ucp.Worker, buf []byte) (*ucp.Endpoint, error) {
	const id = 1
	if err := ep.SendActive(context.Background(), id, nil, buf); err != nil {
		return nil, err
	}
	message, err := to.RecvActive(context.Background(), id, nil, buf)
	return message.From, err
}
