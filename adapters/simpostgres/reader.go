package simpostgres

import (
	"context"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// readDirectly keeps pgx's background reader out of a connection. pgx starts that
// goroutine when a write takes long in real time, and it is fatal for it to wake
// one in a bubble. It exists for long pipelines, which database/sql never sends.
func readDirectly(config *pgconn.Config) {
	config.AfterNetConnect = func(_ context.Context, _ *pgconn.Config, conn net.Conn) (net.Conn, error) {
		return writeOnly{conn}, nil
	}
	config.BuildFrontend = func(_ io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(w.(writeOnly).Conn, w)
	}
}

// writeOnly is a connection as the background reader sees it.
type writeOnly struct{ net.Conn }

func (writeOnly) Read([]byte) (int, error) { return 0, io.EOF }
