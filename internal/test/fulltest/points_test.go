package fulltest

import (
	"context"
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
	"github.com/settlesim/settle/internal/site"
)

// listPoints returns the points that f meets. One whose site is not in this file is in brackets.
func listPoints(f func()) string {
	var met []string
	m := rt.Start(rt.Config{Point: func(_ rt.G, op record.SyncOp, _ unsafe.Pointer, pc uintptr, _ bool) bool {
		name := op.String()
		if !strings.HasSuffix(site.Stack{pc}.Frames()[0].File, "points_test.go") {
			name = "[" + name + "]"
		}
		met = append(met, name)
		return false
	}})
	m.Run(m.Go(0, f))
	m.Close()
	return strings.Join(met, " ")
}

func TestEachOperationIsOnePoint(t *testing.T) {
	shared := sync.OnceFunc(runtime.Gosched)
	for expected, f := range map[string]func(){
		"go gosched": func() { go func() {}(); runtime.Gosched() },
		"send len receive close select": func() {
			c := make(chan int, 1)
			c <- 1
			runtime.KeepAlive(len(c))
			<-c
			close(c)
			select {
			case <-c:
			case <-make(chan int):
			}
		},
		"send select": func() {
			c := reflect.ValueOf(make(chan int, 1))
			c.Send(reflect.ValueOf(1))
			reflect.Select([]reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: c}})
		},
		"lock lock unlock rlock rlock runlock lock": func() {
			var mu sync.Mutex
			var rw sync.RWMutex
			mu.Lock()
			mu.TryLock()
			mu.Unlock()
			rw.RLock()
			rw.TryRLock()
			rw.RUnlock()
			rw.TryLock() // and it ends with a lock held, which under -race is no race with Close
		},
		"cond cond lock cond": func() {
			c := sync.NewCond(new(sync.Mutex))
			c.Signal()
			c.Broadcast()
			c.L.Lock()
			c.Wait()
		},
		"waitgroup waitgroup waitgroup": func() { var wg sync.WaitGroup; wg.Add(1); wg.Done(); wg.Wait() },
		"once gosched once":             func() { var once sync.Once; once.Do(func() { runtime.Gosched() }); shared() },
		"atomic atomic atomic atomic": func() {
			atomic.OrUint32(new(uint32), 1)
			new(atomic.Bool).Load()
			new(atomic.Pointer[int]).Store(nil)
			new(atomic.Value).Store(1)
		},
		"timer timer": func() { timer := time.NewTimer(time.Hour); timer.Reset(time.Hour); timer.Stop() },
		"map map":     func() { var m sync.Map; m.Store(1, 2); m.Load(1) },
		"[lock]":      func() { _, cancel := context.WithCancel(context.Background()); cancel() },
		"":            func() { _, _ = json.Marshal(struct{ First map[string]int }{}) },
	} {
		assert.Equal(t, expected, listPoints(f))
	}
}

func TestGarbageCollectionHasNoPoints(t *testing.T) {
	assert.Equal(t, "gosched", listPoints(func() {
		for range 3 {
			runtime.KeepAlive(make([]*int, 1<<18))
			runtime.GC()
		}
		runtime.Gosched()
	}))
}
