//go:build unix

package rabbitmqtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

const (
	startTimeout     = 5 * time.Minute
	operationTimeout = time.Minute
)

// startServer starts a server that ends with the test, and returns its URL.
func startServer(t *testing.T) string {
	if os.Getenv("SETTLE_RABBITMQ") == "" {
		t.Skip("set SETTLE_RABBITMQ=1 to compare the profile with the rabbitmq-server on the PATH")
	}
	directory, ports := t.TempDir(), findFreePorts(t, 3)
	amqpPort, distributionPort, epmdPort := ports[0], ports[1], ports[2]
	environment := append(os.Environ(),
		"HOME="+directory, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+epmdPort,
		"RABBITMQ_NODENAME=settle@localhost", "RABBITMQ_NODE_IP_ADDRESS=127.0.0.1", "RABBITMQ_NODE_PORT="+amqpPort,
		"RABBITMQ_DIST_PORT="+distributionPort,
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_MNESIA_BASE="+directory, "RABBITMQ_LOG_BASE="+directory,
		"RABBITMQ_CONFIG_FILE="+filepath.Join(directory, "rabbitmq"), "RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(directory, "plugins"))
	startProcess(t, "epmd", environment)
	startProcess(t, "rabbitmq-server", environment)

	url := "amqp://guest:guest@127.0.0.1:" + amqpPort
	require.Eventually(t, func() bool {
		connection, err := amqp.Dial(url)
		if err != nil {
			return false
		}
		t.Log("RabbitMQ", connection.Properties["version"])
		return connection.Close() == nil
	}, startTimeout, 200*time.Millisecond, "the server did not accept a connection")
	return url
}

func findFreePorts(t *testing.T, count int) (ports []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { require.NoError(t, listener.Close()) }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// startProcess starts a program in a process group of its own, which is killed when the test ends.
func startProcess(t *testing.T, program string, environment []string) {
	cmd := exec.Command(program)
	cmd.Env, cmd.SysProcAttr = environment, &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = t.Output(), t.Output(), operationTimeout
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
}

// A serverQueue is a quorum queue, and a classic queue for its dead letters.
type serverQueue struct {
	t              *testing.T
	name, deadName string
	connection     *amqp.Connection
	control        *amqp.Channel
	channels       [channelCount]*amqp.Channel
}

func runOnServer(t *testing.T, url string, seed uint64, limit int) []string {
	connection, err := amqp.Dial(url)
	require.NoError(t, err)
	defer func() { require.NoError(t, connection.Close()) }()
	name := fmt.Sprintf("limit%d-seed%d", limit, seed)
	q := &serverQueue{t: t, name: name, deadName: name + "-dead", connection: connection}
	q.control = q.openChannel()
	for i := range q.channels {
		q.channels[i] = q.openChannel()
	}
	arguments := amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": q.deadName}
	if limit != defaultLimit {
		arguments["x-delivery-limit"] = limit
	}
	for name, arguments := range map[string]amqp.Table{q.name: arguments, q.deadName: nil} {
		_, err = q.control.QueueDeclare(name, true, false, false, false, arguments)
		require.NoError(t, err)
	}
	return runOperations(seed, q)
}

func (q *serverQueue) openChannel() *amqp.Channel {
	channel, err := q.connection.Channel()
	require.NoError(q.t, err)
	return channel
}

func (q *serverQueue) publish(message int) {
	require.NoError(q.t, q.control.Publish("", q.name, false, false, amqp.Publishing{Body: []byte{byte(message)}}))
}

func (q *serverQueue) get(channel int) (delivery, bool) {
	d, ok, err := q.channels[channel].Get(q.name, false)
	require.NoError(q.t, err)
	if !ok {
		return delivery{}, false
	}
	returnCount, _ := d.Headers["x-delivery-count"].(int64)
	return delivery{channel, int(d.Body[0]), int(returnCount) + 1, func(v verb) {
		if v == ack {
			require.NoError(q.t, d.Ack(false))
		} else {
			require.NoError(q.t, d.Nack(false, v == nack))
		}
		// Answers are asynchronous. This round trip shows that the channel has handled this one.
		require.NoError(q.t, q.channels[channel].Qos(0, 0, false))
	}}, true
}

func (q *serverQueue) reopenChannel(channel int) {
	require.NoError(q.t, q.channels[channel].Close())
	q.channels[channel] = q.openChannel()
}

func (q *serverQueue) waitForCount(readyOrDeadCount int) {
	countMessages := func(name string) int {
		state, err := q.control.QueueDeclarePassive(name, true, false, false, false, nil)
		require.NoError(q.t, err)
		return state.Messages
	}
	for deadline := time.Now().Add(operationTimeout); ; time.Sleep(time.Millisecond) {
		count := countMessages(q.name) + countMessages(q.deadName)
		if count == readyOrDeadCount {
			return
		}
		require.True(q.t, time.Now().Before(deadline), "%s has %d ready or dead messages, expected %d", q.name, count, readyOrDeadCount)
	}
}

func (q *serverQueue) listDeadLetters() (messages []int) {
	for {
		d, ok, err := q.control.Get(q.deadName, true)
		require.NoError(q.t, err)
		if !ok {
			return messages
		}
		messages = append(messages, int(d.Body[0]))
	}
}
