package main

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp"
)

// workerPair is two workers of this process, with endpoints from near to far over shm.
type workerPair struct {
	near, far *ucp.Worker
	endpoints []*ucp.Endpoint
}

func newWorkerPair(endpoints int) (*workerPair, error) {
	node, near, err := newWorker()
	if err != nil {
		return nil, err
	}
	far, err := node.NewWorker(ucp.WorkerOptions{})
	if err != nil {
		return nil, err
	}
	p := &workerPair{near: near, far: far}
	for range endpoints {
		ep, err := near.Connect(context.Background(), far.Address())
		if err != nil {
			return nil, err
		}
		if err := checkLane(ep); err != nil {
			return nil, err
		}
		p.endpoints = append(p.endpoints, ep)
	}
	return p, nil
}
