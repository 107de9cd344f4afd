package jetstreamtest

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

type live struct {
	t         *testing.T
	conn      *nats.Conn
	js        jetstream.JetStream
	consumers [consumers]jetstream.Consumer
}

// onServer returns the transcript of each of the settings, whose index is its seed.
func onServer(t *testing.T, all []settings) (transcripts [][]string) {
	dir := t.TempDir()
	// The client pools its timers, and one from an earlier bubble would be fatal. Two
	// collections empty a pool.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		srv, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true})
		require.NoError(t, err)
		srv.Start()
		defer func() {
			srv.Shutdown()
			srv.WaitForShutdown()
			time.Sleep(time.Hour) // for the last of its timers
		}()
		require.True(t, srv.ReadyForConnections(time.Minute))

		l := live{t: t}
		l.conn, err = nats.Connect("", nats.InProcessServer(srv), nats.NoReconnect())
		require.NoError(t, err)
		defer l.conn.Close()
		l.js, err = jetstream.New(l.conn)
		require.NoError(t, err)
		for seed, c := range all {
			l.create(c)
			transcripts = append(transcripts, transcript(uint64(seed), c, l))
			require.NoError(t, l.js.DeleteStream(ctx, "stream"))
		}
	})
	return transcripts
}

func (l *live) create(c settings) {
	stream, err := l.js.CreateStream(ctx, jetstream.StreamConfig{Name: "stream", Storage: jetstream.MemoryStorage, Duplicates: c.window})
	require.NoError(l.t, err)
	for i := range l.consumers {
		l.consumers[i], err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: strconv.Itoa(i), AckWait: c.ackWait, BackOff: c.backOff, MaxDeliver: c.maxDeliver, MaxAckPending: c.maxAckPending,
		})
		require.NoError(l.t, err)
	}
}

func (l live) publish(id string) int {
	ack, err := l.js.Publish(ctx, "stream", nil, jetstream.WithMsgID(id))
	require.NoError(l.t, err)
	return int(ack.Sequence)
}

// fetch speaks the pull protocol itself, since the client's own messages refuse to
// be answered twice.
func (l live) fetch(consumer, most int) (batch []delivery) {
	inbox, err := l.conn.SubscribeSync(l.conn.NewInbox())
	require.NoError(l.t, err)
	const wait = 50 * time.Millisecond
	request := fmt.Appendf(nil, `{"batch": %d, "expires": %d}`, most, wait)
	require.NoError(l.t, l.conn.PublishRequest(fmt.Sprint("$JS.API.CONSUMER.MSG.NEXT.stream.", consumer), inbox.Subject, request))
	for len(batch) < most {
		m, err := inbox.NextMsg(10 * wait)
		require.NoError(l.t, err)
		if status := m.Header.Get("Status"); status != "" {
			require.Equal(l.t, "408", status, "the pull should have expired")
			break
		}
		meta, err := m.Metadata()
		require.NoError(l.t, err)
		batch = append(batch, delivery{consumer, int(meta.Sequence.Stream), int(meta.NumDelivered), func(verb string, delay time.Duration) {
			require.NoError(l.t, l.conn.Publish(m.Reply, []byte(map[string]string{
				"ack": "+ACK", "nak": "-NAK", "nak later": fmt.Sprintf(`-NAK {"delay": %d}`, delay), "in progress": "+WPI", "term": "+TERM",
			}[verb])))
		}})
	}
	require.NoError(l.t, inbox.Unsubscribe())
	return batch
}

func (l live) pending(consumer int) int {
	info, err := l.consumers[consumer].Info(ctx)
	require.NoError(l.t, err)
	return int(info.NumPending) + info.NumAckPending
}
