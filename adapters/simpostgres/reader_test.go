package simpostgres

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simsql"
)

// A sluggish connection is held up after each write outside a bubble, as on a
// loaded machine.
type sluggish struct{ net.Conn }

func (c sluggish) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if time.Now().Year() > epoch().Year() {
		time.Sleep(25 * time.Millisecond)
	}
	return n, err
}

func TestASlowWriteLeavesNoReaderBehind(t *testing.T) {
	e, err := newEngine(StartServer(t), simsql.Schema("CREATE TABLE t (a int)"))
	require.NoError(t, err)
	require.NoError(t, e.create())
	t.Cleanup(func() { require.NoError(t, e.drop()) })
	e.outside = simsql.NewOutside(t)
	e.config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return sluggish{conn}, err
	}
	database := simsql.NewDatabase(t, e)
	simtest.Passes(t, 2, func(s *sim.Sim) {
		db := simsql.New(s, "db", database).Open()
		tx, err := db.Begin()
		require.NoError(s, err)
		_, err = db.Exec("INSERT INTO t VALUES (1)") // outside, since it might wait
		require.NoError(s, err)
		require.NoError(s, tx.Commit())
		require.NoError(s, db.Ping())
	})
}
