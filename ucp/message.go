package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/msg"
)

// Message is a message that has matched. Unless the receive had room for all of
// its payload, call Read or Close, or it counts against its sender for good.
type Message struct {
	Tag    uint64 // or the id of an active message
	Length int    // of the payload
	Header []byte // of an active message
	// From is the endpoint that it came on, and on which a reply reaches the sender.
	From *Endpoint

	payload uint64 // see [msg.Message]
}

func messageOf(m msg.Message) Message {
	return Message{Tag: m.Tag, Length: m.Length, Header: m.Header, From: (*Endpoint)(m.From), payload: m.Payload}
}

func (m Message) internal() *msg.Message {
	return &msg.Message{Info: msg.Info{Tag: m.Tag, Length: m.Length}, From: m.From.core(), Payload: m.payload}
}

// Read fills the first Length bytes of buf, and uses the message up. A large
// payload goes there directly. Otherwise it is like [Worker.RecvTag].
func (m Message) Read(ctx context.Context, buf []byte) error {
	req, err := m.StartRead(buf)
	if err != nil {
		return err
	}
	return req.Wait(ctx)
}

// StartRead starts a [Message.Read]. If buf is too short, the error is
// ucs.ErrTruncated and the message can still be read.
func (m Message) StartRead(buf []byte) (Request, error) { return request(m.internal().StartRead(buf)) }

// Close drops the payload, unless it was read. The send still succeeds.
func (m Message) Close() error {
	m.internal().Close()
	return nil
}

// DiscardUnread drops this peer's messages that no receive has matched, tagged and active,
// and returns how many. Their sends succeed. After the endpoint has ended, no more can come.
func (e *Endpoint) DiscardUnread() int { return msg.DiscardUnread(e.core()) }
