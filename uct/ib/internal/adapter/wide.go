package adapter

// Wide is a [WorkQueue] whose ring lets a request take the room of two. That gives it more
// inline data than its QP's limit, without a ring that is twice as large.
type Wide interface {
	// WideInline is the most that AddSend and AddWrite take. A request with more than the
	// QP's limit counts twice against the QP's sends.
	WideInline() int
}

// MaxInline returns the most inline data that a work queue takes, given its QP's limit.
func MaxInline(work WorkQueue, limit int) int {
	if wide, ok := work.(Wide); ok {
		return wide.WideInline()
	}
	return limit
}
