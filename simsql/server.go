package simsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"weak"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// A Server is a [Database] during one run, as one process sees it.
type Server struct {
	*world
	process *sched.Process
}

// world is what all handles share.
type world struct {
	sim      *sim.Sim
	root     *sched.Process
	name     string
	database *Database
	tenancy  *tenancy
	faults   faults
	pools    []*pool
	waiters  []*waiter
}

// New puts the database in its first state, and returns it bound to the root
// process. The name stands for it in reports and histories. It adds the step
// "advance time".
func New(s *sim.Sim, name string, database *Database, options ...Option) *Server {
	w := &world{sim: s, root: s.Root().Sched(), name: name, database: database}
	if err := w.start(options); err != nil {
		s.Misusef("%s: %v", name, err)
	}
	s.Cleanup(w.close)
	return &Server{w, w.root}
}

func (w *world) start(options []Option) (err error) {
	defer w.root.Peek(w.name).End()
	if w.faults, err = newFaults(options); err != nil {
		return err
	}
	w.sim.UseTime() // any statement may read the clock
	if w.database == nil {
		return errors.New("the database is nil")
	}
	w.tenancy = &tenancy{w.name, weak.Make(w.sim)}
	if last := w.database.user.Swap(w.tenancy); last != nil && last.run == w.tenancy.run {
		return fmt.Errorf("its Database is already %q in this run; make another, or use For", last.name)
	}
	if err := w.database.reset(); err != nil {
		return fmt.Errorf("reset the database: %w", err)
	}
	return nil
}

// For returns the database as process p sees it.
func (s *Server) For(p *sim.Process) *Server { return &Server{s.world, p.Sched()} }

// Open returns a new pool of connections that belongs to the handle's process. It
// is closed when the run ends. Give checks a pool of their own, from the root
// process, so that they never wait for a paused task.
func (s *Server) Open() *sql.DB {
	p := &pool{Server: s}
	s.process.Do(func() { p.db = sql.OpenDB(p) }) // it starts a goroutine
	defer s.process.Peek(s.name).End()
	s.pools = append(s.pools, p)
	s.process.OnCrash(p.crash)
	return p.db
}

// A pool is the driver.Connector of one sql.DB.
type pool struct {
	*Server
	db      *sql.DB
	conns   []*conn
	crashed bool
}

func (p *pool) Connect(context.Context) (driver.Conn, error) {
	defer p.process.Peek(p.name).End()
	c := &conn{pool: p}
	p.conns = append(p.conns, c)
	return c, nil
}

func (p *pool) Driver() driver.Driver { return p }

func (p *pool) Open(string) (driver.Conn, error) { return p.Connect(context.Background()) }

func (p *pool) crash() {
	p.crashed = true
	for _, c := range p.conns {
		c.drop()
	}
}

func (w *world) close() {
	w.sim.WaitUntilIdle()
	for _, p := range w.pools {
		// A crash has stopped the goroutines of a pool, perhaps halfway through an update of it.
		if !p.crashed {
			_ = p.db.Close()
		}
	}
}

// current reports whether the database is still this run's.
func (w *world) current() bool { return w.database.user.Load() == w.tenancy }

// wake ends the waits that the last statement or release has satisfied.
func (w *world) wake() {
	for _, waiter := range w.waiters {
		if waiter.signal.Waiters() > 0 && waiter.ready() {
			waiter.signal.Wake()
		}
	}
}
