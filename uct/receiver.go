package uct

// PlaceHead is how much of a message a [Placer] needs to see.
const PlaceHead = 24

// Placer is a [Handler] that can say where a large message belongs, so that a
// transport which reads from a stream needs no buffer in between.
type Placer interface {
	// Place gets the first [PlaceHead] bytes of a message of length bytes. It
	// returns the buffer for all but its first skip bytes, which are part of head;
	// or nil, and the message then goes to Receive as usual.
	//
	// Ask again for each read. If the answer is then nil, the rest of the message
	// is dropped.
	Place(id uint8, head []byte, length int) (skip int, buf []byte)
	// Release gives back a buffer of Place. Between the two, do not block and do
	// not call the handler.
	Release()
	// Placed stands for Receive at the end of the message, and says whether all of
	// it went into the buffer.
	Placed(id uint8, head []byte, length int, whole bool)
}

// Pauser is an endpoint that can hold its peer back.
type Pauser interface {
	// Pause stops or resumes the delivery of messages, losing none. Those that the
	// transport has taken in already may still come. Sending goes on meanwhile.
	Pause(paused bool)
}
