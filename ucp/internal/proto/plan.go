package proto

// Plan says how an operation would travel, for people. It is ucp.Plan.
type Plan struct {
	Protocol string
	Lanes    []string
	Emulated bool
	RuledOut []string
}

// Plan describes a choice.
func (r *Route) Plan(c *Choice, ruledOut []string) Plan {
	return Plan{Protocol: c.Protocol.String(), Lanes: r.Names(c), Emulated: c.Protocol == Emulated, RuledOut: ruledOut}
}
