package simpostgres

import (
	"context"
	"database/sql/driver"

	"github.com/jackc/pgx/v5/stdlib"
)

// translating is the connector of a migration. It keeps real time out of the rows
// of the first state, and refuses nothing.
type translating struct{ driver.Connector }

func (t translating) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := t.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return translator{conn.(*stdlib.Conn)}, nil
}

type translator struct{ *stdlib.Conn }

func (t translator) ExecContext(ctx context.Context, sql string, args []driver.NamedValue) (driver.Result, error) {
	return t.Conn.ExecContext(ctx, translate(sql).sql, args)
}

func (t translator) QueryContext(ctx context.Context, sql string, args []driver.NamedValue) (driver.Rows, error) {
	return t.Conn.QueryContext(ctx, translate(sql).sql, args)
}

func (t translator) PrepareContext(ctx context.Context, sql string) (driver.Stmt, error) {
	return t.Conn.PrepareContext(ctx, translate(sql).sql)
}
