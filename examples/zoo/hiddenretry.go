package zoo

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
)

// A Driver connects database/sql to a server that executes statements.
type Driver struct {
	// Send sends a statement, and waits for the reply.
	Send Handler[string]
	// Broken says what to report when the connection breaks during Send.
	Broken func(cause error) error
}

// BrokenConn reports a bad connection. To database/sql that means that nothing was
// sent, so it sends the statement again.
func BrokenConn(error) error { return driver.ErrBadConn }

// BrokenConnFixed leaves the decision to the caller.
func BrokenConnFixed(cause error) error { return fmt.Errorf("the statement may have run: %w", cause) }

// Connect implements [driver.Connector].
func (d Driver) Connect(context.Context) (driver.Conn, error) { return d.Open("") }

// Driver implements [driver.Connector].
func (d Driver) Driver() driver.Driver { return d }

// Open implements [driver.Driver].
func (d Driver) Open(string) (driver.Conn, error) { return wire{d}, nil }

type wire struct{ Driver }

func (w wire) ExecContext(ctx context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	if err := w.Send(ctx, statement); err != nil {
		return nil, w.Broken(err)
	}
	return driver.RowsAffected(1), nil
}

func (wire) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (wire) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }
func (wire) Close() error                        { return nil }
