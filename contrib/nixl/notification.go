package nixl

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// Notification is a message from another agent.
type Notification struct {
	// From is the name that the sender gives. It need not be a peer that is loaded.
	From    string
	Message []byte
}

const (
	// notificationID is that of the active message which carries one.
	notificationID = 0
	maxMessage     = 16 << 20
	// maxNotification leaves room for the name and the tags.
	maxNotification = maxMessage + 2*maxName
)

func checkLength(length int) error {
	if length > maxMessage {
		return fmt.Errorf("%w: a notification of %d bytes, where the most is %d", ucs.ErrLimit, length, maxMessage)
	}
	return nil
}

func encodeNotification(from string, message []byte) []byte {
	return newRecord().text("name", from).field("msg", message)
}

func parseNotification(b []byte) (Notification, error) {
	s := scan("notification", b)
	n := Notification{From: string(s.field("name")), Message: s.field("msg")}
	if s.err != nil {
		return Notification{}, s.err
	}
	return n, checkName(n.From)
}

// Notify sends a peer a message of up to 16 MiB. It returns when that is on its way, and waits
// while the peer holds too many that it has not received.
func (a *Agent) Notify(ctx context.Context, peer string, message []byte) error {
	err := checkLength(len(message))
	if err == nil {
		err = a.use(ctx, peer, func(ep *ucp.Endpoint, _ regionTable) error {
			return ep.SendActive(ctx, notificationID, nil, encodeNotification(a.name, message))
		})
	}
	return wrap("notify", peer, err)
}

// Receive returns the next notification. Those of one connection come in the order of sending,
// and none is lost when ctx ends. It fails only then or when the agent is closed: what is
// malformed is dropped, with a warning in the log.
//
// An agent whose peers send notifications must receive them, or those peers will come to a halt.
func (a *Agent) Receive(ctx context.Context) (Notification, error) {
	for {
		b, err := a.inbox.next(ctx)
		if err != nil {
			return Notification{}, wrap("receive", "", err)
		}
		n, err := parseNotification(b)
		if err == nil {
			return n, nil
		}
		a.inbox.drop(err)
	}
}
