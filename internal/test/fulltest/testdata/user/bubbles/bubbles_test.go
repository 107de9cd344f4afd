// These tests know nothing of Settle.
package bubbles

import (
	"context"
	"crypto/rand"
	"expvar"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// newest starts two writers, and assumes that the one with less to do ends first.
func newest() (last string) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	ready := make(chan bool)
	write := func(name string) {
		mu.Lock()
		defer mu.Unlock()
		last = name
	}
	wg.Go(func() { <-ready; write("second") })
	wg.Go(func() { close(ready); write("first") })
	wg.Wait()
	return last
}

func TestOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if last := newest(); last != "second" {
			t.Fatalf("%s wrote last", last)
		}
	})
}

func TestDeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		t.Cleanup(cancel)
		t.Log("said once")
		if synctest.Wait(); ctx.Err() != nil {
			t.Error("time moved")
		}
	})
}

func TestCaptures(t *testing.T) {
	calls := 0
	synctest.Test(t, func(*testing.T) { calls++ })
	synctest.Test(t, func(t *testing.T) {
		if calls++; calls != 2 {
			t.Errorf("%d calls", calls)
		}
	})
}

func TestRegisters(t *testing.T) {
	synctest.Test(t, func(*testing.T) { expvar.NewInt("only once") })
}

func TestSiblings(t *testing.T) {
	stock := 0
	t.Run("add", func(*testing.T) { stock++ })
	t.Run("take", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			if stock--; stock != 0 {
				t.Errorf("the stock is %d", stock)
			}
		})
	})
}

func TestRealIO(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = writer.Close() }()
		if _, err := io.ReadAll(reader); err != nil {
			t.Error(err)
		}
	})
}

var served int

func TestCounts(t *testing.T) {
	synctest.Test(t, func(*testing.T) { served++ })
	if served != 1 {
		t.Errorf("served %d", served)
	}
}

var sessionCount int

func TestQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if sessionCount++; sessionCount > 10 {
			t.Error("the quota is used up")
		}
	})
}

func TestFiles(t *testing.T) {
	const path = "appended.log"
	_ = os.Remove(path)
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			previous, _ := os.ReadFile(path)
			if err := os.WriteFile(path, append(previous, '.'), 0o666); err != nil {
				t.Error(err)
			}
		})
	}
	if data, _ := os.ReadFile(path); string(data) != ".." {
		t.Errorf("the file holds %q", data)
	}
}

func TestTokens(t *testing.T) {
	var first, second string
	synctest.Test(t, func(*testing.T) { first = rand.Text() })
	synctest.Test(t, func(*testing.T) { second = rand.Text() })
	if first == second {
		t.Errorf("both tokens are %s", first)
	}
}

var instance atomic.Pointer[int]

func TestSingleton(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var creationCount atomic.Int64
		var group sync.WaitGroup
		for range 2 {
			group.Go(func() {
				if instance.Load() == nil {
					instance.Store(new(int))
					creationCount.Add(1)
				}
			})
		}
		if group.Wait(); creationCount.Load() > 1 {
			t.Error("there are two instances")
		}
	})
}

func TestSkips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { t.SkipNow() })
}
