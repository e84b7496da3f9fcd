package adapter

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// Poller reads a completion queue in batches, and arms it without missing a
// completion. It takes one call at a time.
type Poller struct {
	// CQ is for [verbs.QPInit]. Poll and arm it only through the Poller.
	CQ verbs.CQ

	share *share // nil once closed
	batch []verbs.Completion
	held  int   // completions that Arm found
	err   error // what Arm met
}

// NewPoller makes a completion queue that calls wake once after each Arm.
func (v *View) NewPoller(entries, batch int, wake func()) (*Poller, error) {
	share := v.Device.cqs
	if err := share.take(); err != nil {
		return nil, err
	}
	cq, err := v.Queues.CreateCQ(entries, wake)
	if err != nil {
		return nil, share.refused("create a completion queue on "+v.Port.Name, err)
	}
	p := PollerOf(cq, batch)
	p.share = share
	return p, nil
}

// PollerOf returns a poller of a queue that the caller closes itself.
func PollerOf(cq verbs.CQ, batch int) *Poller {
	return &Poller{CQ: cq, batch: make([]verbs.Completion, batch)}
}

// Poll returns the next completions, which are valid until the next Poll or Arm.
// An error means that the queue is broken.
func (p *Poller) Poll() ([]verbs.Completion, error) {
	n, err := p.held, p.err
	if n == 0 && err == nil {
		n, err = p.CQ.Poll(p.batch)
	} else {
		p.held, p.err = 0, nil
	}
	return p.batch[:max(n, 0)], err
}

// Arm is [uct.Interface.Arm] for this queue: it returns false if Poll has
// something to report already.
func (p *Poller) Arm() bool {
	if p.held == 0 && p.err == nil {
		// A completion that was queued before the arming gives no notification.
		if p.err = p.CQ.Arm(); p.err == nil {
			p.held, p.err = p.CQ.Poll(p.batch)
		}
	}
	return p.held == 0 && p.err == nil
}

// Close closes the queue, after its QPs. A nil Poller is left alone.
func (p *Poller) Close() error {
	if p == nil || p.share == nil {
		return nil
	}
	err := p.CQ.Close()
	if err == nil {
		p.share.giveBack()
		p.share = nil
	}
	return err
}
