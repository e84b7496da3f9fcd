package gtest

import "github.com/ucxgo/ucxgo/uct"

// op is the completion of one operation.
type op struct {
	conn      *conn
	finish    func() // if not nil, runs at the moment of success
	done      bool
	cancelled bool
	err       error
}

// starter is a call that takes a completion.
type starter func(uct.Completion) (done bool, err error)

func (o *op) Complete(err error) {
	f := o.conn.f
	if o.conn.mayCall("Complete") &&
		f.rule(!o.cancelled, "Complete was called for an operation that was refused or cancelled") &&
		f.rule(!o.done, "Complete was called for an operation that had finished") {
		o.end(err)
	}
}

func (o *op) end(err error) {
	o.done, o.err = true, err
	if err == nil && o.finish != nil {
		o.finish()
	}
}

// start begins an operation, driving nodes while the transport is busy.
func (c *conn) start(what string, nodes []*node, call starter, finish func()) (o *op) {
	var done bool
	err := c.f.retry(what, nodes, func() (err error) {
		o = &op{conn: c, finish: finish}
		done, err = call(o)
		o.cancelled = err != nil
		return err
	})
	if done || err != nil {
		o.end(err)
	}
	return o
}

// wait drives nodes until the operation or its endpoint has ended.
func (o *op) wait(what string, nodes ...*node) error {
	o.conn.f.until(what+" to complete", nodes, func() bool { return o.done || o.conn.failure != nil })
	if !o.done {
		return o.conn.failure
	}
	return o.err
}

func (c *conn) startFlush() *op { return c.start("Flush", c.f.both(), c.ep.Flush, nil) }

func (c *conn) flush() { c.f.NoError(c.startFlush().wait("Flush", c.f.both()...)) }
