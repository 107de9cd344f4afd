package simsql

import (
	"bytes"
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
)

// maxValues bounds the result of one query, all of which is held in memory.
const maxValues = 10_000_000

// rows are a query's result, read in full. Going through them touches no database.
type rows struct {
	*columns
	scanner      Scanner
	values       []driver.Value       // row after row
	stored       map[int]driver.Value // by index in values
	count, begun int64
	err          error // that came after the last of them
}

// columns describe a result, as far as its driver does.
type columns struct {
	names []string
	types []columnType
}

type columnType struct {
	scan                         reflect.Type
	name                         string
	length, precision, scale     int64
	nullable                     bool
	hasLength, hasScale, hasNull bool
}

// read takes what a driver's Query returned.
func (l *Link) read(text string, source driver.Rows, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	r := &rows{columns: l.describe(text, source), scanner: l.scanner}
	row := make([]driver.Value, len(r.names))
	for r.err = next(source, row); r.err == nil; r.err = next(source, row) {
		for i, v := range row {
			r.add(detach(v), l.scanner.Stored(source, i, v))
		}
		if r.count++; max(r.count, int64(len(r.values))) > maxValues {
			err = fmt.Errorf("%w: a result of more than %d values", ErrCannotSimulate, maxValues)
			break
		}
	}
	if more, ok := source.(driver.RowsNextResultSet); ok && more.HasNextResultSet() {
		err = fmt.Errorf("%w: a query with several result sets", ErrCannotSimulate)
	}
	if closed := source.Close(); errors.Is(r.err, io.EOF) {
		err = cmp.Or(err, closed)
	} else if r.count == 0 {
		err = r.err
	}
	if err != nil {
		return Result{}, err
	}
	return Result{rows: r, count: r.count}, nil
}

func (r *rows) add(v, stored driver.Value) {
	if stored != nil {
		if r.stored == nil {
			r.stored = map[int]driver.Value{}
		}
		r.stored[len(r.values)] = stored
	}
	r.values = append(r.values, v)
}

// detach copies a value out of a buffer that its owner will use again.
func detach(v driver.Value) driver.Value {
	if b, ok := v.([]byte); ok {
		return bytes.Clone(b)
	}
	return v
}

// describe remembers its answers, since some drivers take long to give them.
func (l *Link) describe(text string, source driver.Rows) *columns {
	names := source.Columns()
	if c := l.columns[text]; c != nil && slices.Equal(c.names, names) {
		return c
	}
	c := &columns{names: slices.Clone(names), types: make([]columnType, len(names))}
	for i := range c.types {
		t := &c.types[i]
		t.scan = reflect.TypeFor[any]()
		if s, ok := source.(driver.RowsColumnTypeScanType); ok {
			t.scan = s.ColumnTypeScanType(i)
		}
		if s, ok := source.(driver.RowsColumnTypeDatabaseTypeName); ok {
			t.name = s.ColumnTypeDatabaseTypeName(i)
		}
		if s, ok := source.(driver.RowsColumnTypeLength); ok {
			t.length, t.hasLength = s.ColumnTypeLength(i)
		}
		if s, ok := source.(driver.RowsColumnTypeNullable); ok {
			t.nullable, t.hasNull = s.ColumnTypeNullable(i)
		}
		if s, ok := source.(driver.RowsColumnTypePrecisionScale); ok {
			t.precision, t.scale, t.hasScale = s.ColumnTypePrecisionScale(i)
		}
	}
	if len(l.columns) == maxRemembered {
		clear(l.columns)
	}
	l.columns[text] = c
	return c
}

// onlyZeros reports whether r is one row that says "none", as a count of the rows
// that a nested write changed does.
func (r *rows) onlyZeros() bool {
	return r != nil && r.count == 1 && !slices.ContainsFunc(r.values, func(v driver.Value) bool {
		return v != nil && !reflect.ValueOf(v).IsZero()
	})
}

func (r *rows) Close() error { return nil }

func (c *columns) Columns() []string                       { return slices.Clone(c.names) }
func (c *columns) ColumnTypeScanType(i int) reflect.Type   { return c.types[i].scan }
func (c *columns) ColumnTypeDatabaseTypeName(i int) string { return c.types[i].name }

func (c *columns) ColumnTypeLength(i int) (int64, bool) {
	return c.types[i].length, c.types[i].hasLength
}

func (c *columns) ColumnTypeNullable(i int) (nullable, ok bool) {
	return c.types[i].nullable, c.types[i].hasNull
}

func (c *columns) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return c.types[i].precision, c.types[i].scale, c.types[i].hasScale
}
