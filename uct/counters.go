package uct

// Counted is an [Interface] or an [Endpoint] that counts events, such as dropped
// packets. An interface's totals include those of its endpoints.
type Counted interface {
	// Counters returns the totals since it was opened, also after
	// Close, and always the same names in the same order.
	Counters() []Counter
}

// Counter is how often something has happened.
type Counter struct {
	Name  string // in lower case with underscores, such as "rx_foreign_gid"
	Value uint64
}

// The names of the counters that ucp adds to its own.
const (
	CounterResends     = "tx_resends"
	CounterDroppedGIDs = "rx_foreign_gid"
)
