package simpostgres

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/settlesim/settle/simsql"
)

// A scanner does as pgx does: what database/sql has no conversion to, such as a
// slice for an array or a struct for JSON, is decoded by the column's type.
type scanner struct{}

func (scanner) Stored(driver.Rows, int, driver.Value) driver.Value { return nil }

func (scanner) Scan(ctx driver.ScanContext, c simsql.Cell, dest any) error {
	if !composite(dest) {
		return sql.ConvertAssign(ctx, dest, c.Value)
	}
	types := pgtype.NewMap()                    // which tasks cannot share
	oid, _ := strconv.ParseUint(c.Type, 10, 32) // pgx names by number a type that it does not know
	if known, ok := types.TypeForName(strings.ToLower(c.Type)); ok {
		oid = uint64(known.OID)
	}
	text, err := types.Encode(uint32(oid), pgtype.TextFormatCode, c.Value, []byte{})
	if err != nil {
		return err
	}
	return types.Scan(uint32(oid), pgtype.TextFormatCode, text, dest)
}

func composite(dest any) bool {
	const maxPointers = 8
	t := reflect.TypeOf(dest)
	for n := 0; t != nil && n < maxPointers && !t.Implements(reflect.TypeFor[sql.Scanner]()); n++ {
		switch t.Kind() {
		case reflect.Pointer:
			t = t.Elem()
		case reflect.Slice:
			return t.Elem().Kind() != reflect.Uint8
		case reflect.Struct:
			return !t.ConvertibleTo(reflect.TypeFor[time.Time]())
		default:
			return t.Kind() == reflect.Map || t.Kind() == reflect.Array
		}
	}
	return false
}
