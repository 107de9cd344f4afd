package simsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/settlesim/settle/simsql/sqltext"
)

// A Link runs statements on a real driver's connection, as database/sql would. It
// is for the authors of engines.
type Link struct {
	conn     driver.Conn
	scanner  Scanner
	tx       driver.Tx
	prepared map[string]driver.Stmt
	columns  map[string]*columns
}

// NewLink returns a link on conn, which it takes over. With a nil scanner, results
// are converted as database/sql does it.
func NewLink(conn driver.Conn, scanner Scanner) *Link {
	if scanner == nil {
		scanner = standard{}
	}
	return &Link{conn: conn, scanner: scanner, prepared: map[string]driver.Stmt{}, columns: map[string]*columns{}}
}

// A Result is all that a statement returned.
type Result struct {
	// Wrote says that the statement changed a row. A Link judges by the statement's
	// text and its rows; an engine that knows better may correct it.
	Wrote bool

	exec  driver.Result
	rows  *rows
	count int64
}

// Do runs a statement to its end.
func (l *Link) Do(ctx context.Context, st Statement) (result Result, err error) {
	switch st.Kind {
	case Exec, Query:
		result, err = l.send(ctx, st)
		result.Wrote = err == nil && result.count > 0 && st.Effect >= sqltext.Writes &&
			(st.Effect != sqltext.Nested || !result.rows.onlyZeros())
	case Prepare:
		var s driver.Stmt
		if s, err = l.prepare(ctx, st.SQL); err == nil {
			err = s.Close()
		}
	case Begin:
		l.tx, err = l.begin(ctx, st.Options)
	case Commit:
		err = l.end(driver.Tx.Commit)
	case Rollback:
		err = l.end(driver.Tx.Rollback)
	}
	if errors.Is(err, driver.ErrBadConn) {
		// Not wrapped, or database/sql would try again.
		err = fmt.Errorf("%w: the real connection to the database is broken", ErrCannotSimulate)
	}
	return result, err
}

// Abort rolls back whatever transaction is open, be it from Begin or from an Exec.
func (l *Link) Abort(ctx context.Context) error {
	st := Statement{Kind: Rollback}
	if l.tx == nil {
		st = Statement{Kind: Exec, SQL: "ROLLBACK"}
	}
	_, err := l.Do(ctx, st)
	return err
}

// Close closes the connection.
func (l *Link) Close() error {
	l.forget()
	return l.conn.Close()
}

func (l *Link) forget() {
	for _, s := range l.prepared {
		_ = s.Close() // it could only repeat its last error
	}
	clear(l.prepared)
}

func (l *Link) begin(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if c, ok := l.conn.(driver.ConnBeginTx); ok {
		return c.BeginTx(ctx, options)
	}
	return nil, obsolete("ConnBeginTx")
}

func (l *Link) end(how func(driver.Tx) error) error {
	tx := l.tx
	l.tx = nil
	return how(tx)
}

func (l *Link) prepare(ctx context.Context, text string) (driver.Stmt, error) {
	if c, ok := l.conn.(driver.ConnPrepareContext); ok {
		return c.PrepareContext(ctx, text)
	}
	return l.conn.Prepare(text)
}

// send tries the connection's own way first, and then a prepared statement.
func (l *Link) send(ctx context.Context, st Statement) (Result, error) {
	s := l.prepared[st.SQL]
	if s == nil {
		if result, err := l.sendDirect(ctx, st); !errors.Is(err, driver.ErrSkip) {
			return result, err
		}
		var err error
		if s, err = l.prepare(ctx, st.SQL); err != nil {
			return Result{}, err
		}
		if len(l.prepared) == maxRemembered {
			l.forget()
		}
		l.prepared[st.SQL] = s
	}
	if want := s.NumInput(); want >= 0 && want != len(st.Args) {
		return Result{}, fmt.Errorf("sql: expected %d arguments, got %d", want, len(st.Args))
	}
	checker, ok := s.(driver.NamedValueChecker)
	if !ok {
		checker, _ = l.conn.(driver.NamedValueChecker)
	}
	args, err := convert(checker, st.Args)
	if err != nil {
		return Result{}, err
	}
	if s, ok := s.(driver.StmtExecContext); ok && st.Kind == Exec {
		return executed(s.ExecContext(ctx, args))
	}
	if s, ok := s.(driver.StmtQueryContext); ok && st.Kind == Query {
		source, err := s.QueryContext(ctx, args)
		return l.read(st.SQL, source, err)
	}
	return Result{}, obsolete("StmtExecContext and StmtQueryContext")
}

func (l *Link) sendDirect(ctx context.Context, st Statement) (Result, error) {
	checker, _ := l.conn.(driver.NamedValueChecker)
	args, err := convert(checker, st.Args)
	if err != nil {
		return Result{}, err
	}
	if c, ok := l.conn.(driver.ExecerContext); ok && st.Kind == Exec {
		return executed(c.ExecContext(ctx, st.SQL, args))
	}
	if c, ok := l.conn.(driver.QueryerContext); ok && st.Kind == Query {
		source, err := c.QueryContext(ctx, st.SQL, args)
		return l.read(st.SQL, source, err)
	}
	return Result{}, driver.ErrSkip
}

// convert returns the arguments in the types that a driver takes.
func convert(checker driver.NamedValueChecker, args []driver.NamedValue) ([]driver.NamedValue, error) {
	converted := make([]driver.NamedValue, 0, len(args))
	for i, arg := range args {
		arg.Ordinal = len(converted) + 1
		converted = append(converted, arg)
		last, err := &converted[len(converted)-1], driver.ErrSkip
		if checker != nil {
			err = checker.CheckNamedValue(last)
		}
		if errors.Is(err, driver.ErrSkip) {
			last.Value, err = driver.DefaultParameterConverter.ConvertValue(last.Value)
		}
		if errors.Is(err, driver.ErrRemoveArgument) {
			converted = converted[:len(converted)-1]
		} else if err != nil {
			return nil, fmt.Errorf("sql: converting argument $%d type: %w", i+1, err)
		}
	}
	return converted, nil
}

func executed(result driver.Result, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	count, _ := result.RowsAffected() // a driver need not know
	return Result{exec: result, count: count}, nil
}

func obsolete(lacks string) error {
	return fmt.Errorf("%w: the driver does not implement %s", ErrCannotSimulate, lacks)
}
