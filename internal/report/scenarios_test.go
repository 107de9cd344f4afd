package report_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// The golden files hold the line numbers of this file.

// A tray is a minimal fake with every feature that a report shows.
type tray struct {
	items           []item
	taken           int
	lossProbability float64
}

type item struct {
	text string
	sent sched.Link
}

func newTray(s *sim.Sim) *tray {
	t := &tray{}
	s.AddBacklog(func() sim.Backlog {
		return sim.Backlog{Name: "tray", Items: len(t.items) - t.taken, Describe: func() string { return t.items[t.taken].text }}
	})
	return t
}

func (t *tray) put(p *sim.Process, text string) {
	call := p.Sched().Call(sched.Op{On: "tray", Name: "put"})
	defer call.End()
	if call.Fault(sched.Fault{Name: "lost", Odds: t.lossProbability}) {
		return
	}
	call.Eventf("put")
	call.Detail(func() string { return text })
	call.Changed()
	t.items = append(t.items, item{text, call.Sends()})
}

func (t *tray) take(p *sim.Process) (text string, ok bool) {
	call := p.Sched().Call(sched.Op{On: "tray", Name: "take"})
	defer call.End()
	if t.taken == len(t.items) {
		call.Eventf("take nothing")
		return "", false
	}
	next := t.items[t.taken]
	t.taken++
	call.Changed()
	call.Eventf("take")
	call.Detail(func() string { return next.text })
	call.Receives(next.sent)
	return next.text, true
}

// shipping takes an order, and then ships it.
func shipping(crashes bool, lossProbability float64) func(*sim.Sim) {
	return func(s *sim.Sim) {
		orders, shipped, placed := newTray(s), &tray{}, 0
		orders.lossProbability = lossProbability
		var options []sim.ProcessOption
		if crashes {
			options = append(options, sim.MayCrash())
		}
		s.Process("shipper", func(p *sim.Process) {
			p.Worker("ship", func(context.Context) error {
				if order, ok := orders.take(p); ok {
					slog.Info("shipping an order", "order", order)
					shipped.put(p, "parcel for "+order)
				}
				return nil
			})
		}, options...)
		s.Command("order", func(c *sim.Step) {
			orders.put(s.Root(), sim.Draw(c, "item", rapid.Just("tea")))
			placed++
		})
		s.AtRest("all is shipped", func() error {
			if len(shipped.items) != placed {
				return fmt.Errorf("%d shipped of %d", len(shipped.items), placed)
			}
			return nil
		})
	}
}

// polling has two loops whose polls interleave without a short cycle.
func polling(s *sim.Sim) {
	work := newTray(s)
	for i, period := range []time.Duration{7 * time.Second, 11 * time.Second} {
		s.Loop(fmt.Sprint("poller", i+1), func(ctx context.Context) error {
			for ctx.Err() == nil {
				time.Sleep(period)
				if job, ok := work.take(s.Root()); ok {
					s.Fatalf("%s is stale", job)
				}
			}
			return nil
		})
	}
	s.Advance(10 * time.Minute)
	work.put(s.Root(), "job 1")
	work.put(s.Root(), "job 2")
	s.Advance(time.Minute)
}

func logging(s *sim.Sim) {
	s.Process("api", func(p *sim.Process) {
		logger := p.Logger().With("version", 2).WithGroup("request")
		p.Go("server", func() {
			logger.Debug("began", "id", 7)
			time.Sleep(time.Second)
			slog.Warn("slow", "err", errors.New("no reply"))
			log.Printf("old style: %d", 1)
		})
	})
	time.Sleep(2 * time.Second)
	s.Logger().Error("gave up")
	s.Logf("the test's own line")
	require.Equal(s, 1, 2, "replies")
}

func deadlock(s *sim.Sim) {
	newTray(s).put(s.Root(), "job 1")
	never := make(chan int)
	for range 5 {
		s.Go("reader", func() { <-never })
	}
	s.Settle()
	make(chan int) <- 1
}

func panicking(s *sim.Sim) {
	s.Go("reader", func() { <-s.Context().Done() })
	s.Settle()
	generator := rapid.Map(rapid.Just(0), func(n int) int { panic(fmt.Sprint("no such page: ", n)) })
	generator.Example(1)
}

func hostile(s *sim.Sim) {
	t := newTray(s)
	s.Command("a\x1b[2Jb", func(c *sim.Step) {
		sim.Draw(c, "a long label for an argument", rapid.Just("and\na value"))
		t.put(s.Root(), "tab\tbell\a\xff\u202e")
		c.Fatalf("cleared\x1b[2J\n\tindented")
	})
}

// long has nothing to collapse, and a fault in the middle.
func long(s *sim.Sim) {
	t := &tray{}
	for i := range 200 {
		if i == 100 {
			s.Inject("tray", "lost")
		}
		t.put(s.Root(), string([]rune{'a' + rune(i/26), 'a' + rune(i%26)}))
	}
	s.Fatalf("%d are there", len(t.items))
}

func counting(s *sim.Sim) {
	t := &tray{}
	for i := range 100 {
		t.put(s.Root(), fmt.Sprint("attempt ", i+1))
		time.Sleep(time.Second)
	}
	s.Fatalf("no attempt is left")
}

func lostUpdate(s *sim.Sim) {
	var mu sync.Mutex
	var g errgroup.Group
	total := 0
	read := func() int {
		mu.Lock()
		defer mu.Unlock()
		return total
	}
	write := func(n int) {
		mu.Lock()
		total = n
		mu.Unlock()
	}
	g.Go(func() error { write(read() + 1); return nil })
	write(read() + 1)
	require.NoError(s, g.Wait())
	require.Equal(s, 2, total)
}

func lockCycle(s *sim.Sim) {
	var a, b sync.Mutex
	both := func(first, second *sync.Mutex) {
		first.Lock()
		defer first.Unlock()
		second.Lock()
		defer second.Unlock()
	}
	s.Go("other", func() { both(&b, &a) })
	both(&a, &b)
}

// inLibrary waits indefinitely inside a library, whose lines are then part of the trace.
func inLibrary(s *sim.Sim) {
	var g errgroup.Group
	g.SetLimit(1)
	g.Go(func() error {
		g.Go(func() error { return nil })
		return nil
	})
	require.NoError(s, g.Wait())
}
