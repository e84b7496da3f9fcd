package uct

// Counted is an [Interface] that counts events, such as dropped packets.
type Counted interface {
	// Counters returns the totals since the interface was opened, also after
	// Close, and always the same names in the same order.
	Counters() []Counter
}

// Counter is how often something has happened.
type Counter struct {
	Name  string // in lower case with underscores, such as "rx_foreign_gid"
	Value uint64
}
