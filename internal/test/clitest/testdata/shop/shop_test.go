// Package shop is copied into a module of its own, to be taken from failure to fix.
// FIXED=1 fixes its bugs.
package shop

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

var (
	fixed  = os.Getenv("FIXED") != ""
	broken = flag.Bool("broken", false, "break TestFlagged")
)

type parcel struct {
	Label string
	Grams uint64
}

// shop needs a step, an argument and a deviation of nearly every kind to fail.
func shop(s *sim.Sim) {
	var packed, jammed, repeated, crashed bool
	start, orders := time.Now(), sim.NewPool[int](s)
	s.UseTime()
	s.Command("order", func(c *sim.Step) {
		sim.Draw(c, "parcel", rapid.Just(parcel{"`fragile`\n", 1 << 63}))
		sim.Draw(c, "note", rapid.Just(`"quoted" <b>`))
		sim.Draw(c, "within", rapid.Just(time.Minute))
		sim.Draw(c, "by", rapid.Just(complex(1, 2)))
		orders.Add(c, orders.Len())
		repeated = repeated || c.Repeated()
	}, sim.Repeatable())
	s.Command("pack", func(c *sim.Step) {
		order := orders.Draw(c, "order")
		call := s.Root().Sched().Call(sched.Op{On: "belt", Name: "move"})
		defer call.End()
		call.Eventf("move order %d", order) // STOP HERE
		jammed = call.Choose(sched.Fault{Name: "jam", Odds: 0.5}, 3) == 2 || jammed
	}, sim.When(orders.Any))
	s.Process("packer", func(p *sim.Process) {
		crashed = crashed || packed
		p.Worker("packer", func(context.Context) error {
			packed = true
			s.Yield()
			packed = false
			return nil
		})
	}, sim.MayCrash())
	s.Invariant("nothing is lost", func() error {
		if !fixed && jammed && repeated && crashed && time.Since(start) > 0 {
			return fmt.Errorf("a parcel is lost")
		}
		return nil
	})
}

func TestShop(t *testing.T) {
	t.Run("fine", func(t *testing.T) { sim.Check(t, func(*sim.Sim) {}, sim.Runs(1)) })
	t.Run(`it's "odd" (a|b)*$HOME`, func(t *testing.T) {
		t.Parallel()
		sim.Check(t, func(*sim.Sim) {}, sim.Runs(1))
		sim.Check(t, shop, sim.Seed(1), sim.Runs(100_000), sim.Patience(2*time.Second))
	})
}

func TestCounter(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		var mu sync.Mutex
		var wg sync.WaitGroup
		total := 0
		for range 2 {
			wg.Go(func() {
				mu.Lock()
				order := total
				mu.Unlock()
				mu.Lock() // STOP HERE
				if fixed {
					order = total
				}
				total = order + 1
				mu.Unlock()
			})
		}
		if wg.Wait(); total != 2 {
			s.Fatalf("the total is %d", total)
		}
	}, sim.Seed(1), sim.NeedsFullControl(), sim.Patience(2*time.Second))
}

func TestLong(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		for i := range 500 {
			s.Logf("line %c", 'A'+i)
		}
		if !fixed {
			s.Fatalf("too long")
		}
	}, sim.Runs(1))
}

func TestFlagged(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		if *broken && testing.Short() {
			s.Fatalf("broken")
		}
	})
}

func TestLogFatal(t *testing.T) {
	sim.Check(t, func(*sim.Sim) { log.Print("chatter"); log.Fatal("last words") })
}
