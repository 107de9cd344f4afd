package simsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/simsql/sqltext"
)

// A conn is a simulated connection.
type conn struct {
	pool    *pool
	session Session         // from its first statement until it is dropped
	tx      context.Context // of the sql.Tx that it serves, if any
	wrote   bool            // in the open transaction
	broken  bool
}

// do is the way of every statement.
func (c *conn) do(ctx context.Context, op string, st Statement) (Result, error) {
	p, guard := c.pool, c.tx
	if guard == nil {
		guard = context.Background()
	}
	call, err := p.process.CallLocked(guard, sched.Op{On: p.name, Name: op})
	defer call.End()
	switch {
	case err != nil:
		return Result{}, err
	case c.broken:
		return Result{}, driver.ErrBadConn // nothing was sent, so it is safe to try again
	case !p.current():
		return Result{}, p.check(fmt.Errorf("%w: tests that run in parallel share one Database; give each its own", ErrCannotSimulate))
	case ctx.Err() != nil:
		(&Request{Statement: st, call: call, world: p.world}).record(Result{}, ctx.Err())
		return Result{}, ctx.Err()
	case c.session == nil:
		if c.session, err = p.database.lend(); err != nil {
			return Result{}, p.check(err)
		}
	}
	if st.Kind == Exec || st.Kind == Query {
		st.Effect = p.database.effectOf(st.SQL)
	}
	r := &Request{Statement: st, ctx: ctx, call: call, world: p.world}
	result, err := c.send(r)
	if r.cut {
		// As with a real driver, to give up on a statement costs the connection.
		p.sim.Logf("%s: gave up (%v): %s", p.name, err, r.Statement)
		c.drop()
	}
	return result, err
}

// send takes a statement past the faults.
func (c *conn) send(r *Request) (Result, error) {
	f := &c.pool.faults
	if r.Effect == sqltext.RollsBack {
		return c.run(r) // a fault could only do the same
	}
	if until, struck := r.delayed(f.latency); struck {
		if err := r.sleep(until); err != nil {
			return Result{}, err
		}
	}
	if r.strikes(f.dropped) {
		c.drop()
		return Result{}, ErrDropped
	}
	if r.strikes(f.refused) {
		r.Statement = r.refusal()
		_, _ = c.run(r) // an error that matters has failed the run
		return Result{}, ErrRefused
	}
	durable := r.Effect == sqltext.Commits ||
		r.Effect != sqltext.Reads && r.Effect != sqltext.Begins && !c.session.InTransaction()
	if durable {
		if until, struck := r.delayed(f.lateWrite); struck {
			c.postpone(r.Statement, until)
			return Result{}, ErrDropped
		}
	}
	result, err := c.run(r)
	if err == nil && durable && r.call.Fault(f.replyLost) {
		c.drop()
		return Result{}, ErrDropped
	}
	return result, err
}

// refusal returns what is run in place of st, if that is refused.
func (st Statement) refusal() Statement {
	switch {
	case st.Kind == Commit:
		return Statement{Kind: Rollback, Effect: sqltext.RollsBack}
	case st.Effect == sqltext.Commits:
		return Statement{Kind: Exec, SQL: "ROLLBACK", Effect: sqltext.RollsBack}
	}
	return Statement{Kind: Refuse}
}

// run has the database run a statement, and records what came of it.
func (c *conn) run(r *Request) (Result, error) {
	result, err := c.session.Run(r)
	if r.cut {
		if r.Effect != sqltext.Reads {
			r.call.Changed() // it may have got its lock before its task got the turn
		}
		return Result{}, err
	}
	r.record(result, err)
	if c.wrote = c.wrote || result.Wrote; !c.session.InTransaction() {
		if c.wrote && err == nil && r.Effect != sqltext.RollsBack {
			r.call.Changed()
		}
		c.wrote = false
	}
	r.world.wake()
	return result, r.world.check(err)
}

// check fails the run for an error of the simulation itself.
func (w *world) check(err error) error {
	if errors.Is(err, ErrCannotSimulate) {
		w.sim.ReportMisuse(fmt.Errorf("%s: %w", w.name, err))
	}
	return err
}

// drop ends the connection, as the database sees it.
func (c *conn) drop() {
	if w := c.pool.world; c.session != nil && w.current() {
		w.database.release(c.session)
		w.wake()
	}
	c.session, c.broken = nil, true
}

// abandon rolls back a transaction whose context has ended. Its owner and
// database/sql race to do that, so it is no point and is not in the digest.
func (c *conn) abandon() error {
	p := c.pool
	defer p.root.PeekLocked(p.name).End()
	if !c.broken {
		p.sim.Logf("%s: rollback, since the transaction's context has ended", p.name)
		c.drop()
	}
	return nil
}
