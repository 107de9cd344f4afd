package simsql

import (
	"os"
	"sync"
	"testing"
)

// An Outside runs functions outside any bubble, where time is real and a driver
// may start goroutines and make channels that outlive a run.
//
// It hands them over through an operating system pipe. The caller is then in a
// system call, which both levels of control wait for. A channel would draw the
// goroutine that it wakes into the simulation.
type Outside struct {
	mu            sync.Mutex
	errand        func()
	panicked      any
	asks, answers *os.File
}

// NewOutside returns an Outside that works until the test ends. It must not be
// called inside a run.
func NewOutside(t testing.TB) *Outside {
	t.Helper()
	asked, asks, err := os.Pipe()
	if err != nil {
		t.Fatalf("simsql: %v", err)
	}
	answers, answer, err := os.Pipe()
	if err != nil {
		t.Fatalf("simsql: %v", err)
	}
	o := &Outside{asks: asks, answers: answers}
	var served sync.WaitGroup
	served.Go(func() {
		for token := make([]byte, 1); ; {
			if _, err := asked.Read(token); err != nil {
				return
			}
			o.serve()
			_, _ = answer.Write(token)
		}
	})
	t.Cleanup(func() {
		_ = asks.Close()
		served.Wait()
		_, _, _ = asked.Close(), answer.Close(), answers.Close()
	})
	return o
}

func (o *Outside) serve() {
	defer func() { o.errand, o.panicked = nil, recover() }()
	o.errand()
}

// Do calls f, and returns or panics when it does. It must not be called by f.
func (o *Outside) Do(f func()) {
	if !o.mu.TryLock() {
		panic("simsql: the database is still busy with an earlier run, or is shared by tests that run in parallel")
	}
	defer o.mu.Unlock()
	o.errand = f
	var token [1]byte
	_, err := o.asks.Write(token[:])
	if err == nil {
		_, err = o.answers.Read(token[:])
	}
	if err != nil {
		panic("simsql: the database was used after the test that made it had ended")
	}
	if o.panicked != nil {
		panic(o.panicked)
	}
}
