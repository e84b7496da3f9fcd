package uct_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
)

// printer is a [uct.Handler].
type printer struct{ done bool }

func (p *printer) Receive(id uint8, data []byte) {
	fmt.Printf("message %d: %s\n", id, data)
	p.done = true
}

func (*printer) Failed(err error) { log.Fatal(err) }

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// This drives a transport as ucp does: it opens an interface, dials it, sends a
// message, and sleeps whenever there is no work.
func Example() {
	transport := sm.Shm()
	resources, dropped := transport.Open(uct.Env{
		Config:      must(config.Load(config.Options{}, transport.Settings()...)),
		Log:         zap.NewNop(),
		Clock:       ucs.SystemClock{},
		PeerTimeout: 10 * time.Second,
		Excluded:    func(string, string) error { return nil },
	})
	if len(resources) == 0 {
		log.Fatal(dropped)
	}

	handler, woken := &printer{}, make(chan struct{}, 1)
	iface := must(resources[0].Open(uct.Params{
		Accept: func(uct.Endpoint) uct.Handler { return handler },
		Wake: func() {
			select {
			case woken <- struct{}{}:
			default:
			}
		},
	}))

	ep := must(iface.(uct.Dialer).Dial(iface.Address(), handler))
	err := uct.ErrBusy
	for ; errors.Is(err, uct.ErrBusy); iface.Progress() {
		err = ep.Send(7, []byte("hello, "), []byte("world"), 0)
	}
	for err == nil && !handler.done {
		if iface.Progress() == 0 && iface.Arm() {
			<-woken
		}
	}
	if err := errors.Join(err, iface.Close(), resources[0].Domain.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: message 7: hello, world
}
