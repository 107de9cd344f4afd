package socket_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/sim"
	"github.com/settlesim/settle/simnet"
)

// An instruction is one operation of a generated program. Its operands are reduced modulo what exists.
type instruction struct {
	name                string
	socket, other, size int
}

// An interpreter runs a program on real sockets or on simulated ones. It sends only to its own sockets.
type interpreter struct {
	t                  require.TestingT
	network, directory string
	listener           net.Listener
	conns              []net.Conn
	anchors            []net.Conn // These keep the ports from being given to another program.
	written            byte
	// timeout is the deadline of the next operation that may block.
	timeout time.Duration
}

var (
	streamInstructions = strings.Fields("dial accept accept write write write writev read read read read rawRead " +
		"closeWrite closeRead close close linger expire closeListener listenAgain addresses")
	datagramInstructions = strings.Fields("bind connect send send send write write read read readFrom readMessage oversize expire listenAgain addresses")
)

func isDatagram(network string) bool {
	return strings.HasPrefix(network, "udp") || network == "unixgram"
}

func generateProgram(rng *rand.Rand, network string) []instruction {
	names, program := streamInstructions, []instruction{{name: "dial"}, {name: "accept"}}
	if isDatagram(network) {
		names, program = datagramInstructions, []instruction{{name: "bind"}, {name: "bind"}}
	}
	for range 5 + rng.IntN(20) {
		program = append(program, instruction{names[rng.IntN(len(names))], rng.IntN(12), rng.IntN(12), rng.IntN(6)})
	}
	return program
}

func (in *interpreter) getFreshAddress() string {
	switch {
	case strings.HasPrefix(in.network, "unix"):
		return filepath.Join(in.directory, fmt.Sprint(len(in.conns)))
	case strings.HasSuffix(in.network, "6"):
		return "[::1]:0"
	}
	return "127.0.0.1:0"
}

// run returns the result of each instruction. If expected is not nil, an operation waits long
// only where that says it ends without a timeout. Between the operations it sleeps for pause.
func (in *interpreter) run(program []instruction, expected []string, pause time.Duration) (results []string) {
	if !isDatagram(in.network) {
		var err error
		in.listener, err = net.Listen(in.network, in.getFreshAddress())
		require.NoError(in.t, err)
		client, err := net.Dial(in.network, in.listener.Addr().String())
		require.NoError(in.t, err)
		server, err := in.listener.Accept()
		require.NoError(in.t, err)
		in.anchors = []net.Conn{client, server}
		defer in.listener.Close() //nolint:errcheck // The program may have closed it.
	}
	for index, i := range program {
		if in.timeout = 5 * time.Second; expected != nil && strings.Contains(expected[index], "timeout=true") {
			in.timeout = 200 * time.Microsecond
		}
		results = append(results, fmt.Sprintf("%s %d: %s", i.name, i.socket%max(len(in.conns), 1), in.execute(i)))
		if expected != nil && results[index] != expected[index] {
			break
		}
		time.Sleep(pause)
	}
	for _, conn := range slices.Concat(in.conns, in.anchors) {
		_ = conn.Close()
	}
	return results
}

// describeError shows the types and the values in the chain of err, without addresses.
func describeError(err error) string {
	if operation, ok := err.(*net.OpError); ok { //nolint:errorlint // Each link of the chain is compared.
		return fmt.Sprintf("OpError(%s %s source=%T address=%T timeout=%v) %s",
			operation.Op, operation.Net, operation.Source, operation.Addr, operation.Timeout(), describeError(operation.Err))
	}
	return fmt.Sprintf("%T %v", err, err)
}

// describeAddress shows an address without what the kernel is free to choose.
func (in *interpreter) describeAddress(address net.Addr) string {
	owner := slices.IndexFunc(in.conns, func(c net.Conn) bool { return fmt.Sprint(c.LocalAddr()) == fmt.Sprint(address) })
	switch a := address.(type) {
	case *net.TCPAddr:
		return fmt.Sprintf("tcp %v listener=%v", []byte(a.IP), a.String() == in.listener.Addr().String())
	case *net.UDPAddr:
		if a != nil {
			return fmt.Sprintf("udp %v of socket %d", []byte(a.IP), owner)
		}
	case *net.UnixAddr:
		if a != nil {
			return a.Net + " " + strings.TrimPrefix(a.Name, in.directory)
		}
	}
	return fmt.Sprintf("%#v", address)
}

func (in *interpreter) add(conn net.Conn, err error) string {
	if err == nil {
		in.conns = append(in.conns, conn)
	}
	return describeError(err)
}

func (in *interpreter) newPayload(size int) []byte {
	payload := make([]byte, size)
	for index := range payload {
		in.written++
		payload[index] = in.written
	}
	return payload
}

func (in *interpreter) execute(i instruction) string {
	switch i.name {
	case "dial":
		return in.add(net.Dial(in.network, in.listener.Addr().String()))
	case "accept":
		_ = in.listener.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(in.timeout))
		return in.add(in.listener.Accept())
	case "closeListener":
		return describeError(in.listener.Close())
	case "bind":
		conn, err := net.ListenPacket(in.network, in.getFreshAddress())
		require.NoError(in.t, err)
		return in.add(conn.(net.Conn), nil)
	}
	conn, other := in.conns[i.socket%len(in.conns)], in.conns[i.other%len(in.conns)]
	buffer := make([]byte, i.size)
	_ = conn.SetDeadline(time.Now().Add(in.timeout))
	describeWrite := func(count int, err error) string { return fmt.Sprint(count, " ", describeError(err)) }
	describeRead := func(count int, err error) string {
		return fmt.Sprintf("%d %s", buffer[:max(count, 0)], describeError(err))
	}
	switch i.name {
	case "connect":
		return in.add(net.Dial(in.network, other.LocalAddr().String()))
	case "write":
		if in.network == "unixpacket" && i.size == 0 { // Releases of Linux differ on closing with such a message unread.
			return "skipped"
		}
		return describeWrite(conn.Write(in.newPayload(i.size)))
	case "oversize":
		return describeWrite(conn.(net.PacketConn).WriteTo(make([]byte, 300_000), other.LocalAddr()))
	case "writev":
		count, err := (&net.Buffers{in.newPayload(i.size), in.newPayload(1)}).WriteTo(conn)
		return describeWrite(int(count), err)
	case "send":
		return describeWrite(conn.(net.PacketConn).WriteTo(in.newPayload(i.size), other.LocalAddr()))
	case "read":
		return describeRead(conn.Read(buffer))
	case "rawRead":
		if in.network == "unixpacket" {
			return "skipped"
		}
		buffer = make([]byte, i.size+1)
		return describeRead(readRaw(conn, buffer))
	case "readFrom":
		count, source, err := conn.(net.PacketConn).ReadFrom(buffer)
		return describeRead(count, err) + " from " + in.describeAddress(source)
	case "readMessage":
		count, flags, err := readMessage(conn, buffer)
		return fmt.Sprint(describeRead(count, err), " truncated=", flags&syscall.MSG_TRUNC != 0)
	case "closeWrite":
		return describeError(conn.(interface{ CloseWrite() error }).CloseWrite())
	case "closeRead":
		return describeError(conn.(interface{ CloseRead() error }).CloseRead())
	case "close":
		return describeError(conn.Close())
	case "linger":
		if tcp, ok := conn.(*net.TCPConn); ok {
			return describeError(tcp.SetLinger(0))
		}
		return "skipped"
	case "expire":
		err := conn.SetDeadline(time.Unix(1, 0))
		return describeError(err) + describeRead(conn.Read(buffer)) + describeWrite(conn.Write(buffer))
	case "listenAgain":
		return in.listenAgain(conn)
	case "addresses":
		return in.describeAddress(conn.LocalAddr()) + " to " + in.describeAddress(conn.RemoteAddr())
	}
	panic("unknown instruction " + i.name)
}

// listenAgain binds an address that is or was in use.
func (in *interpreter) listenAgain(conn net.Conn) string {
	if !isDatagram(in.network) {
		listener, err := net.Listen(in.network, in.listener.Addr().String())
		if err == nil {
			err = listener.Close()
		}
		return describeError(err)
	}
	if conn.LocalAddr().String() == "@" {
		return "skipped"
	}
	again, err := net.ListenPacket(in.network, conn.LocalAddr().String())
	if err == nil {
		err = again.Close()
	}
	return describeError(err)
}

func readMessage(conn net.Conn, buffer []byte) (count, flags int, err error) {
	if udp, ok := conn.(*net.UDPConn); ok {
		count, _, flags, _, err = udp.ReadMsgUDP(buffer, nil)
	} else {
		count, _, flags, _, err = conn.(*net.UnixConn).ReadMsgUnix(buffer, nil)
	}
	return count, flags, err
}

// readRaw reads as gRPC does.
func readRaw(conn net.Conn, buffer []byte) (count int, err error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var readError error
	if err = raw.Read(func(descriptor uintptr) bool {
		count, readError = syscall.Read(int(descriptor), buffer)
		return !errors.Is(readError, syscall.EAGAIN)
	}); err != nil {
		return 0, err
	}
	return count, readError
}

func TestGeneratedProgramsAgreeWithKernel(t *testing.T) {
	requireFullControl(t)
	for _, network := range []string{"tcp", "tcp6", "unix", "unixpacket", "udp", "udp6", "unixgram"} {
		t.Run(network, func(t *testing.T) {
			if probe, err := net.Listen("tcp6", "[::1]:0"); err == nil {
				require.NoError(t, probe.Close())
			} else if strings.HasSuffix(network, "6") {
				t.Skipf("the host has no IPv6 loopback: %v", err)
			}
			directory := newShortDirectory(t)
			clean := func() string {
				require.NoError(t, os.RemoveAll(directory))
				require.NoError(t, os.Mkdir(directory, 0o700))
				return directory
			}
			for seed := range uint64(simtest.Soak(200, 5000)) {
				program := generateProgram(rand.New(rand.NewPCG(seed, 0)), network)
				var simulated, actual []string
				clean()
				simtest.Passes(t, 1, func(s *sim.Sim) {
					simnet.New(s)
					simulated = (&interpreter{t: s, network: network, directory: directory}).run(program, nil, 0)
				}, sim.Stall(0))
				// A loaded kernel may deliver a packet after the next operation has begun.
				for _, pause := range []time.Duration{0, 2 * time.Millisecond, 100 * time.Millisecond} {
					if !slices.Equal(actual, simulated) {
						actual = (&interpreter{t: t, network: network, directory: clean()}).run(program, simulated, pause)
					}
				}
				if last := len(actual) - 1; !slices.Equal(actual, simulated) {
					t.Fatalf("seed %d:\n%s\n   kernel: %s\nsimulated: %s", seed, strings.Join(actual[:last], "\n"), actual[last], simulated[last])
				}
			}
		})
	}
}
