package socket_test

import (
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/sim"
)

func countDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(entries)
}

func TestRawConnCarriesSimulatedBytes(t *testing.T) {
	scenario := func(s *sim.Sim) {
		client, server := openPair(s)
		raw, err := client.SyscallConn()
		require.NoError(s, err)
		require.NoError(s, raw.Control(func(descriptor uintptr) {
			require.NoError(s, syscall.SetsockoptInt(int(descriptor), syscall.IPPROTO_TCP, syscall.TCP_KEEPCNT, 3))
		}))
		time.AfterFunc(time.Second, func() {
			_ = raw.Write(func(descriptor uintptr) bool {
				_, err := syscall.Write(int(descriptor), []byte("abcdef"))
				return err == nil
			})
			_ = client.CloseWrite()
		})
		first := make([]byte, 2)
		_, err = readRaw(server, first)
		require.NoError(s, err)
		rest, err := io.ReadAll(server)
		require.NoError(s, err)
		require.Equal(s, "ab cdef", string(first)+" "+string(rest))
	}
	checkPasses(t, scenario)
	before := countDescriptors(t)
	checkPasses(t, scenario)
	require.LessOrEqual(t, countDescriptors(t), before, "each run must close the real descriptors that it has used")
}

func TestReusePortAllowsSecondListener(t *testing.T) {
	const reusePort = 0xf
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(descriptor uintptr) { _ = syscall.SetsockoptInt(int(descriptor), syscall.SOL_SOCKET, reusePort, 1) })
	}}
	checkPasses(t, func(s *sim.Sim) {
		for range 2 {
			_, err := config.Listen(s.Context(), "tcp", ":80")
			require.NoError(s, err)
		}
		_, err := net.Listen("tcp", ":80")
		require.ErrorIs(s, err, syscall.EADDRINUSE)
	})
}
