package uct

// Message is a message whose payload is not copied. The transport keeps Payload
// until the operation completes, and Header and the struct only during the call.
type Message struct {
	ID uint8
	// Header and Payload add up to at most [Endpoint.MaxMessage].
	Header, Payload []byte
	// LocalKey covers Payload, which is not empty, in this resource's domain.
	LocalKey Registration
	Flags    Flags
}

// ZeroCopySender is an endpoint of a resource with [Caps.ZeroCopySend].
type ZeroCopySender interface {
	// SendZeroCopy is [Endpoint.Send], and in order with it. It completes when
	// the payload is free.
	SendZeroCopy(m *Message, c Completion) (done bool, err error)
}
