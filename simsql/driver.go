package simsql

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/settlesim/settle/simsql/sqltext"
)

// This file is a conn as database/sql sees it.

var (
	_ driver.ConnBeginTx        = (*conn)(nil)
	_ driver.ConnPrepareContext = (*conn)(nil)
	_ driver.ExecerContext      = (*conn)(nil)
	_ driver.QueryerContext     = (*conn)(nil)
	_ driver.NamedValueChecker  = (*conn)(nil)
	_ driver.Pinger             = (*conn)(nil)
	_ driver.SessionResetter    = (*conn)(nil)
	_ driver.Validator          = (*conn)(nil)
	_ driver.StmtExecContext    = stmt{}
	_ driver.StmtQueryContext   = stmt{}
)

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.do(ctx, "exec", Statement{Kind: Exec, SQL: text, Args: args})
	return result.exec, err
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	result, err := c.do(ctx, "query", Statement{Kind: Query, SQL: text, Args: args})
	if err != nil {
		return nil, err
	}
	return result.rows, nil
}

func (c *conn) Ping(ctx context.Context) error {
	_, err := c.do(ctx, "ping", Statement{Kind: Query, SQL: "SELECT 1"})
	return err
}

func (c *conn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	if _, err := c.do(ctx, "prepare", Statement{Kind: Prepare, SQL: text}); err != nil {
		return nil, err
	}
	return stmt{c, text}, nil
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if _, err := c.do(ctx, "begin", Statement{Kind: Begin, Effect: sqltext.Begins, Options: options}); err != nil {
		return nil, err
	}
	c.tx = ctx
	return c, nil
}

func (c *conn) Commit() error {
	c.tx = nil
	_, err := c.do(context.Background(), "commit", Statement{Kind: Commit, Effect: sqltext.Commits})
	return err
}

func (c *conn) Rollback() error {
	ended := c.tx.Err() != nil
	if c.tx = nil; ended {
		return c.abandon()
	}
	_, err := c.do(context.Background(), "rollback", Statement{Kind: Rollback, Effect: sqltext.RollsBack})
	return err
}

// CheckNamedValue leaves every argument to the real driver.
func (c *conn) CheckNamedValue(*driver.NamedValue) error { return nil }

// IsValid is called as a connection goes back to its pool, with no lock left that
// another goroutine needs. So it is where a task that was given sched.ErrCrashed stops.
func (c *conn) IsValid() bool {
	defer c.pool.process.Peek(c.pool.name).End()
	return !c.broken
}

func (c *conn) ResetSession(context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) Close() error {
	p := c.pool
	defer p.root.Peek(p.name).End()
	p.conns = without(p.conns, c)
	c.drop()
	return nil
}

var errObsolete = errors.New("simsql: database/sql no longer calls this method of a driver; use the one that replaces it")

func (c *conn) Prepare(string) (driver.Stmt, error) { return nil, errObsolete }
func (c *conn) Begin() (driver.Tx, error)           { return nil, errObsolete }

// A stmt holds nothing in the database: the real driver prepares what it needs.
type stmt struct {
	conn *conn
	text string
}

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, args)
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, args)
}

func (stmt) Close() error                               { return nil }
func (stmt) NumInput() int                              { return -1 }
func (stmt) Exec([]driver.Value) (driver.Result, error) { return nil, errObsolete }
func (stmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errObsolete }
