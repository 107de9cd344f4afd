package simpostgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/adapters/simpostgres"
	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

func state(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

// together runs f on n tasks, and returns what each gave.
func together(s *sim.Sim, n int, f func(i int) error) []string {
	states := make([]string, n)
	for i := range n {
		s.Go("client", func() { states[i] = state(f(i)) })
	}
	s.Settle()
	return states
}

// explore returns the outcomes of a scenario, having checked that a second search
// meets the very same ones in the same order.
func explore(t *testing.T, database *simsql.Database, runs int, scenario func(*sim.Sim, *sql.DB) any) []string {
	t.Helper()
	var outcomes [2][]string
	var digests [2]string
	for i := range outcomes {
		digests[i] = clean(t, simtest.Soak(runs, 8*runs), func(s *sim.Sim) {
			outcomes[i] = append(outcomes[i], fmt.Sprint(scenario(s, simsql.New(s, "db", database).Open())))
		}).Digest
	}
	require.Equal(t, outcomes[0], outcomes[1])
	require.Equal(t, digests[0], digests[1])
	distinct := map[string]bool{}
	for _, outcome := range outcomes[0] {
		distinct[outcome] = true
	}
	return slices.Sorted(maps.Keys(distinct))
}

func TestLocks(t *testing.T) {
	database := simpostgres.New(t, simsql.Schema(accounts+`;
		CREATE TABLE trail (clients text NOT NULL); INSERT INTO trail VALUES ('');
		CREATE TABLE deferred (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)`))
	ctx := context.Background()
	const sign, trail = "UPDATE trail SET clients = clients || $1::int", "TABLE trail"

	t.Run("several waiters go in every order", func(t *testing.T) {
		require.Equal(t, []string{"012", "021", "102", "120", "201", "210"}, explore(t, database, 50, func(s *sim.Sim, db *sql.DB) any {
			holder := begin(s, db)
			must(s, holder, "SELECT FROM trail FOR UPDATE")
			together(s, 3, func(i int) error {
				if i == 0 {
					must(s, db, sign, i)
					return nil
				}
				return inTx(ctx, db, func(tx *sql.Tx) error { must(s, tx, sign, i); return nil })
			})
			require.Empty(s, get[string](s, db, trail))
			require.NoError(s, holder.Commit())
			s.Settle()
			return get[string](s, db, trail)
		}))
	})

	t.Run("skip locked and nowait", func(t *testing.T) {
		clean(t, 1, func(s *sim.Sim) {
			db := simsql.New(s, "db", database).Open()
			const claim = "SELECT id FROM accounts ORDER BY id LIMIT 1 FOR UPDATE "
			for id := 1; id <= 3; id++ {
				require.Equal(s, id, get[int](s, begin(s, db), claim+"SKIP LOCKED"))
			}
			_, err := db.Exec(claim + "NOWAIT")
			require.Equal(s, "55P03", state(err))
		})
	})

	for end, want := range map[string]string{"commit": "[23505 23505 23505]", "rollback": "[23505 23505 <nil>]"} {
		const insert = "INSERT INTO notes VALUES ('key')"
		t.Run("a unique index waits for a "+end, func(t *testing.T) {
			require.Equal(t, []string{want}, explore(t, database, 8, func(s *sim.Sim, db *sql.DB) any {
				holder := begin(s, db)
				must(s, holder, insert)
				states := together(s, 3, func(int) error {
					return inTx(ctx, db, func(tx *sql.Tx) error { _, err := tx.Exec(insert); return err })
				})
				require.Equal(s, []string{"", "", ""}, states)
				require.NoError(s, map[string]func() error{"commit": holder.Commit, "rollback": holder.Rollback}[end]())
				s.Settle()
				return slices.Sorted(slices.Values(states))
			}))
		})
	}

	t.Run("commits wait for deferred checks", func(t *testing.T) {
		require.Equal(t, []string{"[23505 23505 23505]"}, explore(t, database, 8, func(s *sim.Sim, db *sql.DB) any {
			holder := begin(s, db)
			must(s, holder, "INSERT INTO deferred VALUES (0), (1), (2)")
			states := together(s, 3, func(i int) error {
				return inTx(ctx, db, func(tx *sql.Tx) error { must(s, tx, "INSERT INTO deferred VALUES ($1)", i); return nil })
			})
			require.NoError(s, holder.Commit())
			s.Settle()
			return states
		}))
	})

	t.Run("a second waiter that cannot be taken back", func(t *testing.T) {
		r := simtest.Finds(t, sched.Misuse, func(s *sim.Sim) {
			db := simsql.New(s, "db", database).Open()
			must(s, begin(s, db), deposit, 1)
			together(s, 2, func(int) error {
				_, err := db.ExecContext(s.Context(), "BEGIN; COMMIT; DELETE FROM accounts")
				return err
			})
		}, sim.Stall(0))
		require.Contains(t, r.Text, "cannot be taken back")
	})

	for name, lock := range map[string][2]string{
		"transaction": {"BEGIN; SELECT pg_advisory_xact_lock(7)", "COMMIT"},
		"session":     {"SELECT pg_advisory_lock(7)", "SELECT pg_advisory_unlock(7)"},
		"row":         {"BEGIN; SELECT FROM accounts FOR UPDATE", "COMMIT"},
		"table":       {"BEGIN; LOCK accounts", "COMMIT"},
	} {
		t.Run("a "+name+" lock excludes", func(t *testing.T) {
			require.Equal(t, []string{"3"}, explore(t, database, 15, func(s *sim.Sim, db *sql.DB) any {
				together(s, 3, func(int) error {
					conn, err := db.Conn(ctx)
					require.NoError(s, err)
					must(s, conn, lock[0])
					must(s, conn, "UPDATE accounts SET balance = $1 WHERE id = 1", total(s, conn)+1)
					must(s, conn, lock[1])
					return conn.Close()
				})
				return total(s, db)
			}))
		})
	}

	t.Run("a crash frees a session's lock", func(t *testing.T) {
		clean(t, 2, func(s *sim.Sim) {
			server := simsql.New(s, "db", database)
			db := server.Open()
			s.Process("leader", func(p *sim.Process) { _ = get[bool](s, server.For(p).Open(), "SELECT pg_try_advisory_lock(7)") })
			require.False(s, get[bool](s, db, "SELECT pg_try_advisory_lock(7)"))
			s.Crash("leader")
			require.True(s, get[bool](s, db, "SELECT pg_try_advisory_lock(7)"))
		})
	})

	t.Run("any member of a deadlock may fail", func(t *testing.T) {
		require.Equal(t, []string{"[40P01 <nil> <nil>] 4", "[<nil> 40P01 <nil>] 4", "[<nil> <nil> 40P01] 4"},
			explore(t, database, 25, func(s *sim.Sim, db *sql.DB) any {
				txs := []*sql.Tx{begin(s, db), begin(s, db), begin(s, db)}
				for i, tx := range txs {
					must(s, tx, deposit, i+1)
				}
				states := together(s, 3, func(i int) error {
					_, err := txs[i].Exec(deposit, (i+1)%3+1)
					require.Equal(s, err != nil, txs[i].Commit() != nil)
					return err
				})
				return fmt.Sprint(states, " ", total(s, db))
			}))
	})

	t.Run("lock order", func(t *testing.T) {
		transfers := func(ids ...[]int) func(*sim.Sim) {
			return func(s *sim.Sim) {
				db := simsql.New(s, "db", database).Open()
				require.NotContains(s, together(s, len(ids), func(i int) error { return depositAll(ctx, db, ids[i]...) }), "40P01")
			}
		}
		r := simtest.Finds(t, sched.Assertion, transfers([]int{1, 2}, []int{2, 1}), sim.Stall(0))
		t.Log(r.Text)
		require.Contains(t, r.Text, "deadlock detected")
		clean(t, simtest.Soak(60, 600), transfers([]int{1, 2}, []int{1, 2, 3}, []int{2, 3}, []int{1, 3}))
	})

	// The second claim keeps its snapshot while it waits. A simulation that only
	// tried statements again would miss this.
	t.Run("a waiter keeps its snapshot", func(t *testing.T) {
		claims := func(locking string) []string {
			return explore(t, database, 25, func(s *sim.Sim, db *sql.DB) any {
				together(s, 2, func(int) error {
					return inTx(ctx, db, func(tx *sql.Tx) error {
						must(s, tx, `UPDATE accounts SET balance = 1 WHERE id =
							(SELECT id FROM accounts WHERE balance = 0 ORDER BY id LIMIT 1 `+locking+")")
						return nil
					})
				})
				return total(s, db)
			})
		}
		require.Equal(t, []string{"1", "2"}, claims(""))
		require.Equal(t, []string{"2"}, claims("FOR UPDATE SKIP LOCKED"))
	})

	t.Run("write skew", func(t *testing.T) {
		totals := func(level sql.IsolationLevel) []string {
			return explore(t, database, 25, func(s *sim.Sim, db *sql.DB) any {
				together(s, 2, func(i int) error {
					tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: level})
					require.NoError(s, err)
					if total(s, tx) == 0 {
						_, _ = tx.Exec(deposit, i+1)
					}
					return tx.Commit()
				})
				return total(s, db)
			})
		}
		require.Equal(t, []string{"1", "2"}, totals(sql.LevelRepeatableRead))
		require.Equal(t, []string{"1"}, totals(sql.LevelSerializable))
	})

	t.Run("a refusal aborts the transaction", func(t *testing.T) {
		clean(t, 1, func(s *sim.Sim) {
			tx := begin(s, simsql.New(s, "db", database).Open())
			s.Inject("db", "refused")
			_, err := tx.Exec(deposit, 1)
			require.ErrorIs(s, err, simsql.ErrRefused)
			_, err = tx.Exec(deposit, 1)
			require.Equal(s, "25P02", state(err))
			require.Error(s, tx.Commit())
		})
	})
}
