package zoo_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func hiddenRetry(s *sim.Sim, fixed bool) {
	server := outbox.NewEffects[string](s, "server", outbox.RequestLost(0.05), outbox.ReplyLost(0.05))
	db := sql.OpenDB(zoo.Driver{Send: effectOn(server), Broken: twin(fixed, zoo.BrokenConn, zoo.BrokenConnFixed)})
	s.Cleanup(func() { require.NoError(s, db.Close()) })

	s.Command("insert", func(c *sim.Step) {
		before := len(server.Done())
		_, err := db.ExecContext(c.Context(), "INSERT INTO visits DEFAULT VALUES")
		if added := len(server.Done()) - before; added > 1 || added == 0 && err == nil {
			c.Fatalf("one insert added %d rows, and returned the error %v", added, err)
		}
	})
}

func TestHiddenRetry(t *testing.T) {
	exhibit.Twins(t, hiddenRetry, exhibit.Bug{
		Title:  "A hidden retry repeats a write",
		Kind:   sched.Assertion,
		Says:   "one insert added 2 rows",
		Shrunk: []string{"insert; reply lost"},
	})
}
