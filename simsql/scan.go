package simsql

import (
	"database/sql"
	"database/sql/driver"
)

// A Scanner stands in for a driver's own [driver.RowsColumnScanner], which cannot be
// asked once a result has been read in full. It is for the authors of engines.
type Scanner interface {
	// Stored returns a column of the current row as the database holds it, if the
	// driver has made v of something else. Otherwise it returns nil.
	Stored(source driver.Rows, column int, v driver.Value) driver.Value
	// Scan puts a cell into dest as the driver would. Tasks may call it at the same time.
	Scan(ctx driver.ScanContext, c Cell, dest any) error
}

// A Cell is one value of a result.
type Cell struct {
	Type          string       // of its column, as the driver names it
	Value, Stored driver.Value // see [Scanner]
}

// standard scans as database/sql does for a driver that has no way of its own.
type standard struct{}

func (standard) Stored(driver.Rows, int, driver.Value) driver.Value { return nil }

func (standard) Scan(ctx driver.ScanContext, c Cell, dest any) error {
	return sql.ConvertAssign(ctx, dest, c.Value)
}

// next reads a row as database/sql would.
func next(source driver.Rows, row []driver.Value) error {
	direct, ok := source.(driver.RowsColumnScanner)
	if !ok {
		return source.Next(row)
	}
	err := direct.NextRow()
	for i := 0; i < len(row) && err == nil; i++ {
		err = direct.ScanColumn(driver.ScanContext{}, i, (*any)(&row[i]))
	}
	return err
}

var _ driver.RowsColumnScanner = (*rows)(nil)

func (r *rows) NextRow() error {
	if r.begun == r.count {
		return r.err
	}
	r.begun++
	return nil
}

func (r *rows) ScanColumn(ctx driver.ScanContext, column int, dest any) error {
	i := int(r.begun-1)*len(r.names) + column
	return r.scanner.Scan(ctx, Cell{r.types[column].name, r.values[i], r.stored[i]}, dest)
}

func (r *rows) Next([]driver.Value) error { return errObsolete }
