package goroutine

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestCurrentTellsGoroutinesApart(t *testing.T) {
	mine, theirs := Current(), make(chan uintptr)
	go func() { theirs <- Current() }()
	require.NotEqual(t, mine, <-theirs)
	GrowStack()
	require.Equal(t, mine, Current())
}

func TestDumpOfABubble(t *testing.T) {
	require.Zero(t, Bubble())
	synctest.Test(t, func(t *testing.T) {
		var wg sync.WaitGroup
		stop, id := make(chan struct{}), 0
		wg.Go(func() { id = ID(); <-stop })
		synctest.Wait()
		inside, outside := Split(All(), Bubble())
		close(stop)
		wg.Wait()

		require.NotEmpty(t, outside)
		require.True(t, inside[0].IsRunning())
		g := inside[slices.IndexFunc(inside, func(g Info) bool { return g.ID == id })]
		require.Equal(t, "chan receive", g.State)
		require.True(t, g.Durable)
		require.Regexp(t, `^dump_test.go:\d+$`, g.Frames[0].String())
		require.Equal(t, "sync.(*WaitGroup).Go", g.Creator.Func)
	})
}

func TestHeaders(t *testing.T) {
	for header, want := range map[string]Info{
		"goroutine 9 [sync.Mutex.Lock, 2 minutes, synctest bubble 31]:":                 {ID: 9, State: "sync.Mutex.Lock", Bubble: 31},
		"goroutine 9 gp=0x1 m=nil [select (durable), synctest bubble 2 labels:{a: b}]:": {ID: 9, State: "select", Durable: true, Bubble: 2},
		"goroutine 1 [syscall, locked to thread]:":                                      {ID: 1, State: "syscall"},
	} {
		require.Equal(t, want, parseHeader(header))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(dumpStacks(true))
	f.Fuzz(func(t *testing.T, dump string) { require.NotEmpty(t, parseDump(dump)) })
}
