package ibmock

import "cmp"

// Limits are a device's. A zero field takes a ConnectX adapter's figure, and -1
// means that the device has none of that kind.
type Limits struct {
	MaxQP     int `json:"max_qp,omitempty"`
	MaxCQ     int `json:"max_cq,omitempty"`
	MaxSRQ    int `json:"max_srq,omitempty"`
	MaxMR     int `json:"max_mr,omitempty"`
	MaxAH     int `json:"max_ah,omitempty"`
	MaxQPWR   int `json:"max_qp_wr,omitempty"`
	MaxSRQWR  int `json:"max_srq_wr,omitempty"`
	MaxCQE    int `json:"max_cqe,omitempty"`
	MaxSGE    int `json:"max_sge,omitempty"`
	MaxInline int `json:"max_inline,omitempty"`
	// MaxReadsIn and MaxReadsOut bound a QP's outstanding reads and atomics.
	MaxReadsIn  int `json:"max_reads_in,omitempty"`
	MaxReadsOut int `json:"max_reads_out,omitempty"`
}

var defaultLimits = Limits{
	MaxQP: 1 << 17, MaxCQ: 1 << 24, MaxSRQ: 1 << 23, MaxMR: 1 << 24, MaxAH: 1<<31 - 1, MaxQPWR: 1 << 15,
	MaxSRQWR: 1<<15 - 1, MaxCQE: 1<<22 - 1, MaxSGE: 30, MaxInline: 828, MaxReadsIn: 16, MaxReadsOut: 16,
}

func withDefaults(l Limits) Limits {
	defaults := defaultLimits
	for i, field := range l.fields() {
		*field = max(0, cmp.Or(*field, *defaults.fields()[i]))
	}
	return l
}

func (l *Limits) fields() []*int {
	return []*int{
		&l.MaxQP, &l.MaxCQ, &l.MaxSRQ, &l.MaxMR, &l.MaxAH, &l.MaxQPWR,
		&l.MaxSRQWR, &l.MaxCQE, &l.MaxSGE, &l.MaxInline, &l.MaxReadsIn, &l.MaxReadsOut,
	}
}
