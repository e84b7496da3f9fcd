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

// Splitter is an endpoint that sends a long payload faster in one call than in many.
type Splitter interface {
	// SendSplit cuts payload, which is not empty, into messages of
	// [Endpoint.MaxMessage] bytes and a last one, and sends as many as it can, as
	// [Endpoint.Send] would. It returns their bytes of payload: some, or an error.
	//
	// Each starts with header, of at most [PlaceHead] bytes, except that the part's
	// offset in payload is added to the little-endian uint64 at header[counter:].
	SendSplit(id uint8, header []byte, counter int, payload []byte) (int, error)
}
