package simsqlite

import (
	"database/sql"
	"database/sql/driver"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/settlesim/settle/simsql"
)

// SQLite has no times or booleans. The driver guesses them from a column's declared
// type, but lets a destination overrule that, and so does a scanner.
type scanner struct{ times sqlite3.TimeFormat }

// newScanner takes the driver's parameter _timefmt.
func newScanner(timefmt string) scanner {
	switch timefmt {
	case "", "sqlite":
		return scanner{sqlite3.TimeFormatAuto}
	case "rfc3339":
		return scanner{sqlite3.TimeFormatDefault}
	}
	return scanner{sqlite3.TimeFormat(timefmt)}
}

// A statement is the part of sqlite3.Stmt that the driver's rows let through.
type statement interface {
	ColumnType(int) sqlite3.Datatype
	ColumnInt64(int) int64
	ColumnFloat(int) float64
	ColumnText(int) string
}

func (scanner) Stored(source driver.Rows, column int, v driver.Value) driver.Value {
	switch v.(type) {
	case time.Time, bool:
	default:
		return nil
	}
	switch s := source.(statement); s.ColumnType(column) {
	case sqlite3.INTEGER:
		return s.ColumnInt64(column)
	case sqlite3.FLOAT:
		return s.ColumnFloat(column)
	default:
		return s.ColumnText(column)
	}
}

func (s scanner) Scan(ctx driver.ScanContext, c simsql.Cell, dest any) error {
	v := c.Value
	_, text := c.Stored.(string)
	switch dest.(type) {
	case *string, *sql.NullString, *[]byte, *sql.RawBytes:
		if text {
			v = c.Stored
		}
		if b, ok := dest.(*[]byte); ok && v == "" {
			*b = (*b)[:0]
			return nil
		}
	case *int, *int64, *uint, *uint64, *float32, *float64,
		*sql.NullInt64, *sql.NullFloat64, *sql.Null[int], *sql.Null[uint], *sql.Null[uint64], *sql.Null[float32]:
		if c.Stored != nil && !text {
			v = c.Stored
		}
	case *time.Time, *sql.NullTime:
		if _, guessed := v.(time.Time); !guessed && c.Stored != nil {
			v = c.Stored
		}
		if t, err := s.times.Decode(v); err == nil {
			v = t
		}
	}
	return sql.ConvertAssign(ctx, dest, v)
}
