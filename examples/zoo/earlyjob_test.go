package zoo_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/fakequeue"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func signUps(s *sim.Sim, signUp func(zoo.Accounts, context.Context, string) error) {
	db := outbox.New[zoo.Event](s, "db")
	users := outbox.NewTable[string, string](db, "users")
	jobs := fakequeue.New[zoo.Event](s, "jobs")
	mail := outbox.NewEffects[string](s, "mail")

	var accounts zoo.Accounts
	s.Process("api", func(p *sim.Process) {
		accounts = zoo.Accounts{DB: database{db.For(p)}, Users: tableOn(db.For(p), users), Enqueue: publishTo(jobs.For(p))}
		p.Worker("relay", accounts.Relay)
	}, sim.MayCrash())
	s.Process("greeter", func(p *sim.Process) {
		jobs.For(p).Consume(zoo.Greeter{Users: tableOn(db.For(p), users), Mail: mail.For(p).Do}.Welcome)
	})

	newcomers := names{prefix: "user"}
	s.Command("sign up", func(c *sim.Step) {
		require.NoError(c, signUp(accounts, c.Context(), newcomers.next()))
	}, sim.In("api"))
	s.AtRest("every user gets one mail", func() error {
		var addresses []string
		for _, user := range users.All() {
			addresses = append(addresses, user.Value)
		}
		return outbox.Once(addresses, mail.Done())
	})
}

func TestEarlyJob(t *testing.T) {
	exhibit.Twins(t, func(s *sim.Sim, fixed bool) {
		signUps(s, twin(fixed, zoo.Accounts.SignUp, zoo.Accounts.SignUpFixed))
	}, exhibit.Bug{
		Title:  "A job runs before its data commits",
		Kind:   sched.Invariant,
		Says:   "every user gets one mail",
		Shrunk: []string{"deliver message jobs, sign up; pause"},
	})
}

func TestEarlyJobRepairedBadly(t *testing.T) {
	exhibit.Found(t, func(s *sim.Sim) { signUps(s, zoo.Accounts.SignUpThenEnqueue) }, exhibit.Bug{
		Kind:   sched.Invariant,
		Says:   "every user gets one mail",
		Shrunk: []string{"crash api, sign up; pause"},
	})
}
