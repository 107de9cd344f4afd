// Package subject holds tests that are meant to be run one at a time, and watched.
// FIXED=1 fixes their bugs.
package subject

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var fixed = os.Getenv("FIXED") != ""

func account(s *sim.Sim) {
	var mu sync.Mutex // guards nothing across a point
	balance, model := 0, 0
	if os.Getenv("GAINED") != "" {
		s.Command("audit", func(*sim.Step) {})
	}
	if os.Getenv("GONE") != "" {
		s.Command("other", func(*sim.Step) {})
		return
	}
	s.Command("deposit", func(c *sim.Step) {
		amount := sim.Draw(c, "amount", rapid.IntRange(1, 9))
		mu.Lock()
		old := balance
		mu.Unlock()
		s.Yield()
		mu.Lock()
		defer mu.Unlock()
		if fixed {
			old = balance
		}
		balance, model = old+amount, model+amount
		c.Logf("the balance is %d", balance)
	}, sim.Overlap())
	s.Compare("balance", func() error {
		if balance != model {
			return fmt.Errorf("the balance is %d, want %d", balance, model)
		}
		return nil
	})
}

func TestAccount(t *testing.T) { sim.Check(t, account) }

// TestLeashed holds a connection to LEASH for as long as its process lives.
func TestLeashed(t *testing.T) {
	var err error
	if leash, err = net.Dial("tcp", os.Getenv("LEASH")); err != nil {
		t.Fatal(err)
	}
	sim.Check(t, account)
}

var leash net.Conn

func FuzzAccount(f *testing.F) { sim.Fuzz(f, account) }

// FuzzCombination has a bug that the fixed runs miss.
func FuzzCombination(f *testing.F) {
	sim.Fuzz(f, func(s *sim.Sim) {
		right := 0
		for digit := range 16 {
			s.Command(fmt.Sprint("press ", digit), func(c *sim.Step) {
				switch {
				case right == 0 && digit == 7:
					right = 1
				case right == 1 && digit == 3:
					right = 2
				case right == 2 && digit == 12:
					c.Fatalf("open")
				default:
					right = 0
				}
			})
		}
	}, sim.Steps(8))
}

func TestNames(t *testing.T) {
	for _, name := range []string{`it's "odd" (a|b)*$HOME`, "../../escape", "ünï/cödé"} {
		t.Run(name, func(t *testing.T) { sim.Check(t, account) })
	}
}

func TestTwice(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) { s.Command("fine", func(*sim.Step) {}) }, sim.Runs(20))
	sim.Check(t, account)
}

// rare calls fail in about one run in a few hundred.
func rare(fail func(*sim.Step)) func(*sim.Sim) {
	return func(s *sim.Sim) {
		s.Command("roll", func(c *sim.Step) {
			if sim.Draw(c, "a", rapid.IntRange(0, 200)) == 77 && sim.Draw(c, "b", rapid.IntRange(0, 9)) == 5 {
				fail(c)
			}
		})
	}
}

func TestRare(t *testing.T) { sim.Check(t, rare(func(c *sim.Step) { c.Fatalf("rolled") })) }

func TestGoroutinePanic(t *testing.T) {
	sim.Check(t, rare(func(*sim.Step) {
		done := make(chan struct{})
		go func() { panic("unrecovered") }()
		<-done
	}))
}

func TestExit(t *testing.T) { sim.Check(t, rare(func(*sim.Step) { os.Exit(3) })) }

func TestOuterT(t *testing.T) {
	t.Run("Errorf", func(t *testing.T) { sim.Check(t, rare(func(*sim.Step) { t.Errorf("outer") })) })
	t.Run("Fatalf", func(t *testing.T) { sim.Check(t, rare(func(*sim.Step) { t.Fatalf("outer") })) })
}

// TestLateExclusion has a check that blocks on a paused task, but only in runs after the warm-up.
func TestLateExclusion(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		semaphore, iterationCount := make(chan struct{}, 1), 0
		s.Worker("holder", func(context.Context) error {
			semaphore <- struct{}{}
			if iterationCount++; iterationCount > 20 {
				s.Yield()
			}
			<-semaphore
			return nil
		})
		s.Invariant("the semaphore can be acquired", func() error {
			semaphore <- struct{}{}
			<-semaphore
			return nil
		})
	})
}

func TestVacuous(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		s.Command("idle", func(*sim.Step) {})
		s.Sometimes("pigs fly", func() bool { return false })
	})
}

var warm bool

func TestColdStart(t *testing.T) {
	sim.Check(t, func(s *sim.Sim) {
		calls := 0
		s.Command("call", func(c *sim.Step) {
			if calls++; calls == 12 && !warm {
				c.Fatalf("cold")
			}
		})
		s.Cleanup(func() { warm = true })
	}, sim.FreshProcess())
}

func TestEscape(t *testing.T) { go func() { select {} }() }

func TestNeedsFull(t *testing.T) { sim.Check(t, account, sim.NeedsFullControl()) }

func TestDataRace(t *testing.T) {
	sim.Check(t, func(*sim.Sim) {
		n := 0
		var wg sync.WaitGroup
		wg.Go(func() { n++ })
		wg.Go(func() { n++ })
		wg.Wait()
	})
}

// A jar is a state machine as rapid's users write them, with a worker added.
type jar struct{ pending, stored, model int }

func (j *jar) Put(t *rapid.T) {
	n := rapid.IntRange(1, 9).Draw(t, "n")
	j.pending, j.model = j.pending+n, j.model+n
}

func (j *jar) Look(t *rapid.T) {
	if j.pending > 0 {
		t.Skip("not yet")
	}
}

func (j *jar) Check(t *rapid.T) {
	if j.pending+j.stored != j.model {
		t.Fatalf("the jar holds %d, want %d", j.pending+j.stored, j.model)
	}
}

func TestRapid(t *testing.T) {
	rapid.Check(t, sim.Rapid(t, func(t *rapid.T, s *sim.Sim) {
		j := new(jar)
		s.Worker("storer", func(context.Context) error {
			taken := j.pending
			s.Yield()
			if j.stored += taken; fixed {
				j.pending -= taken
			} else {
				j.pending = 0
			}
			return nil
		})
		t.Repeat(s.Actions(rapid.StateMachineActions(j)))
	}))
}

func TestRapidErrorf(t *testing.T) {
	rapid.Check(t, sim.Rapid(t, func(t *rapid.T, s *sim.Sim) {
		t.Repeat(s.Actions(map[string]func(*rapid.T){"roll": func(t *rapid.T) {
			if rapid.IntRange(1, 9).Draw(t, "n") == 7 && !fixed {
				t.Errorf("rolled a seven")
			}
		}}))
	}))
}

func TestRapidCondition(t *testing.T) {
	rapid.Check(t, sim.Rapid(t, func(t *rapid.T, s *sim.Sim) {
		s.Sometimes("it is fixed", func() bool { return fixed })
		t.Repeat(s.Actions(map[string]func(*rapid.T){"idle": func(*rapid.T) {}}))
	}))
}

func TestRapidCommand(t *testing.T) {
	rapid.Check(t, sim.Rapid(t, func(t *rapid.T, s *sim.Sim) {
		if s.Command("idle", func(*sim.Step) {}); fixed {
			t.Repeat(s.Actions(nil))
		}
	}))
}

func TestRapidInvariant(t *testing.T) {
	rapid.Check(t, sim.Rapid(t, func(t *rapid.T, s *sim.Sim) {
		inTransit := false
		s.Invariant("none is in transit", func() error { return sim.Diff(false, inTransit) })
		t.Repeat(s.Actions(map[string]func(*rapid.T){"move": func(*rapid.T) {
			inTransit = !fixed
			time.Sleep(time.Second)
			inTransit = false
		}}))
	}))
}

func TestRapidCrash(t *testing.T) {
	rapid.Check(t, sim.Rapid(t, func(t *rapid.T, s *sim.Sim) {
		client := s.Root()
		s.Process("api", func(p *sim.Process) {
			if !fixed {
				client = p
			}
		}, sim.MayCrash())
		t.Repeat(s.Actions(map[string]func(*rapid.T){"call": func(*rapid.T) { client.Sched().Peek("db").End() }}))
	}))
}

// TestMapLoop has one case that fails only after the warm-up.
func TestMapLoop(t *testing.T) {
	for _, isBuggy := range map[string]bool{"a": false, "b": false, "c": !fixed} {
		sim.Check(t, rare(func(c *sim.Step) {
			if isBuggy {
				c.Fatalf("rolled")
			}
		}), sim.Seed(5), sim.Runs(1000))
	}
}

func TestManySearches(t *testing.T) {
	for index := range 8 {
		t.Run(fmt.Sprint("case ", index), func(t *testing.T) { sim.Check(t, account) })
	}
	if os.Getenv("OPTIONAL") != "" {
		t.Run("optional case", func(t *testing.T) { sim.Check(t, account) })
	}
}
