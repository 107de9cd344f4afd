package zoo_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/zoo"
	"github.com/settlesim/settle/examples/zoo/internal/exhibit"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

func fullPage(s *sim.Sim, fixed bool) {
	db := outbox.New[zoo.Event](s, "db")
	jobs := outbox.NewTable[string, zoo.Job](db, "jobs")
	rescuer := zoo.Rescuer{Jobs: jobsOn(db, jobs), PageSize: 2}
	s.Worker("rescuer", twin(fixed, rescuer.RunOnce, rescuer.RunOnceFixed))
	s.UseTime()

	ids := names{prefix: "job"}
	s.Command("abandon a job", func(c *sim.Step) {
		timeout := sim.Draw(c, "timeout", rapid.SampledFrom([]time.Duration{0, 30 * time.Second}))
		job := zoo.Job{ID: ids.next(), Timeout: timeout, Worker: "dead", Started: time.Now()}
		require.NoError(c, jobs.Put(c.Context(), db, job.ID, job))
	})
	s.AtRest("every job with a timeout is rescued", func() error {
		for _, row := range jobs.All() {
			if row.Value.Timeout > 0 && row.Value.Worker != "" {
				return fmt.Errorf("%s is still claimed", row.Key)
			}
		}
		return nil
	})
}

func TestFullPage(t *testing.T) {
	exhibit.Twins(t, fullPage, exhibit.Bug{
		Title:  "A full page of exempt jobs starves rescue",
		Kind:   sched.Invariant,
		Says:   "is still claimed",
		Shrunk: []string{"abandon a job, abandon a job, abandon a job"},
	})
}
