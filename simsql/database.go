package simsql

import (
	"database/sql"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql/sqltext"
)

// A Database is a real database that serves the runs of one test, one at a time.
// Make it outside the function given to sim.Check, and pass it to [New] inside.
type Database struct {
	engine     Engine
	outside    *Outside
	user       atomic.Pointer[tenancy] // the latest
	idle, lent []Session
	effects    map[string]sqltext.Effect
}

// A tenancy is one run's use of a database. It does not keep the run's memory alive.
type tenancy struct {
	name string
	run  weak.Pointer[sim.Sim]
}

// NewDatabase returns the database of an engine, whose sessions it closes when the
// test ends. It is for the authors of engines.
func NewDatabase(t testing.TB, e Engine) *Database {
	t.Helper()
	d := &Database{engine: e, outside: NewOutside(t), effects: map[string]sqltext.Effect{}}
	t.Cleanup(func() { closeAll(slices.Concat(d.idle, d.lent)) })
	return d
}

// A Migration makes a database's first state: its tables, and any rows that each
// run starts with. It is given an empty database, and may be called more than once.
type Migration func(*sql.DB) error

// Schema returns the migration that executes a script.
func Schema(script string) Migration {
	return func(db *sql.DB) error {
		_, err := db.Exec(script)
		return err
	}
}

// reset does not count on the last run having released its sessions, since it may
// have been abandoned.
func (d *Database) reset() (err error) {
	for len(d.lent) > 0 {
		d.release(d.lent[0])
	}
	d.outside.Do(func() {
		var reconnect bool
		if reconnect, err = d.engine.Reset(); reconnect {
			closeAll(d.idle)
			d.idle = nil
		}
	})
	return err
}

func (d *Database) lend() (s Session, err error) {
	if n := len(d.idle); n > 0 {
		s, d.idle = d.idle[n-1], d.idle[:n-1]
	} else if d.outside.Do(func() { s, err = d.engine.Connect() }); err != nil {
		return nil, fmt.Errorf("%w: open real connection %d: %w", ErrCannotSimulate, len(d.lent)+1, err)
	}
	d.lent = append(d.lent, s)
	return s, nil
}

func (d *Database) release(s Session) {
	d.lent = without(d.lent, s)
	if s.Release() {
		d.idle = append(d.idle, s)
	} else {
		d.outside.Do(func() { _ = s.Close() })
	}
}

// maxRemembered bounds each cache whose key is the text of a statement.
const maxRemembered = 1024

func (d *Database) effectOf(text string) sqltext.Effect {
	effect, known := d.effects[text]
	if !known {
		if len(d.effects) == maxRemembered {
			clear(d.effects)
		}
		effect = sqltext.EffectOf(text)
		d.effects[text] = effect
	}
	return effect
}

func closeAll(sessions []Session) {
	for _, s := range sessions {
		_ = s.Close() // nothing that it holds is wanted
	}
}

func without[T comparable](all []T, one T) []T {
	if i := slices.Index(all, one); i >= 0 {
		return slices.Delete(all, i, i+1)
	}
	return all
}
