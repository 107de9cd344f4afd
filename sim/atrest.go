package sim

import (
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/record"
)

// maxExtraRounds bounds the rounds that the workers get while a failing check returns the
// same error. Their state may be where no fake sees it change.
const maxExtraRounds = 200

// A retry is a failing check that is being given more work and time.
type retry struct {
	checkResult
	// checkpoint is the end of the event log when the check first returned this error. What
	// follows has changed nothing, and is left out of the report.
	checkpoint engine.Checkpoint
}

// update reports whether the result differs from the previous one. A check that was skipped keeps its last error.
func (r *retry) update(s *Sim, result checkResult) (changed bool) {
	if result.skipped && result.err == nil {
		r.skipped = true
		return false
	}
	if changed = result.err == nil || r.err == nil || result.err.Error() != r.err.Error(); changed {
		r.checkpoint = s.run.Checkpoint()
	}
	r.checkResult = result
	return changed
}

// runExtraRounds runs the workers without moving time, until evaluate no longer returns an error.
func (d *drainState) runExtraRounds(r *retry, evaluate func() checkResult) {
	s, roundLimit := d.sim, maxExtraRounds
	if len(s.declared.workers) == 0 {
		return
	}
	if s.config.Budget >= record.ShrinkBudget {
		roundLimit /= 20
		s.run.MarkProvisional()
	}
	for total, unchanged := 0, 0; r.err != nil && unchanged < roundLimit && total < s.settings.drainLimit; total++ {
		d.runRound(true)
		if unchanged++; r.update(s, evaluate()) {
			unchanged = 0
		}
	}
}

// evaluateAtRest runs the checks that follow a step, and returns the result of those that are due at rest.
func (s *Sim) evaluateAtRest() checkResult {
	skipped := s.checkAfterStep()
	result := s.evaluateChecks(s.checks.atRest)
	result.skipped = result.skipped || skipped
	return result
}

// checkAtRest fails the run for a check that does not hold at rest, and does not come to hold
// before the horizon. Work may be waiting where no fake can see it, as behind a backoff in a row.
func (d *drainState) checkAtRest() {
	s := d.sim
	var r retry
	if r.update(s, s.evaluateAtRest()); r.holds() {
		return
	}
	wait := s.newRetryWait()
	end := wait.Start().Add(engine.Horizon)
	for attempt := 1; !r.holds(); attempt++ {
		if d.retryAtRest(&r, wait, end); !r.holds() || attempt == maxExtraRounds {
			d.abortAtRest(&r, wait, attempt == 1)
			return
		}
		d.awaitRest()
		r.update(s, s.evaluateAtRest())
	}
}

// retryAtRest runs the workers and passes time until the checks hold or the clock reaches end.
func (d *drainState) retryAtRest(r *retry, wait *engine.Wait, end time.Time) {
	s := d.sim
	d.runExtraRounds(r, s.evaluateAtRest)
	next := time.Now()
	s.runUntil(wait, func() (time.Time, bool) {
		_, idleTickCount := wait.GetIdleness()
		isDue := !next.After(time.Now())
		if isDue {
			d.nextRound, next = next, earliest(engine.NextStride(wait.Start()), end)
		}
		// A check may be slow, so beside an idle ticker it is evaluated only at doubling intervals.
		if d.doWork(); isDue || idleTickCount < idleTickLimit || r.skipped {
			r.update(s, s.evaluateAtRest())
		}
		return earliest(next, s.sumBacklogs().Next), r.holds() || !end.After(time.Now())
	})
}

// abortAtRest fails the run, unless the checks were only blocked, and hold when they are evaluated regardless. If neverHeld
// is set, they have failed since before the wait.
func (d *drainState) abortAtRest(r *retry, wait *engine.Wait, neverHeld bool) {
	s := d.sim
	if r.err == nil {
		s.checks.mandatory = true
		r.update(s, s.evaluateAtRest())
		if s.checks.mandatory = false; r.err == nil {
			return
		}
	}
	if neverHeld {
		wait.DismissSkips()
	}
	s.run.TruncateLog(r.checkpoint)
	f := r.failed.newFailure(r.err)
	f.AtRest = true
	s.run.Abort(f)
}
