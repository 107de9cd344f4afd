package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// This file evaluates the checks that [Sim.Eventually] declares.

// progressRounds is how often, at least, the workers run within the time limit of a progress check.
const progressRounds = 32

// progressChecks holds the checks of one drain that have not held yet.
type progressChecks struct {
	pending []check
	next    time.Time // It is when the workers next get a round for their sake.
}

var errCheckBlocked = errors.New("a task holds a lock that the check needs")

// getFaultsEnd returns when the faults stopped, or will, as far as is known now.
func (s *Sim) getFaultsEnd() time.Time {
	end := s.work.faultsEndedAt
	if len(s.work.outages) > 0 {
		end = time.Now()
	}
	if injected := s.run.FaultsEndAt(); injected.After(end) {
		return injected
	}
	return end
}

// getGracePeriod returns how long after its deadline a check may wait for a lock.
func (c check) getGracePeriod() time.Duration { return max(c.within, time.Second) }

func (s *Sim) evaluateCheck(c check) checkResult { return s.evaluateChecks([]check{c}) }

// checkProgress removes the checks that hold, and fails the run for one that is overdue. It
// returns when the others next need the workers to run, or zero if none is left.
func (d *drainState) checkProgress() time.Time {
	p := &d.progress
	if p.pending = slices.DeleteFunc(p.pending, d.judgeProgress); len(p.pending) == 0 {
		return time.Time{}
	}
	if !p.next.After(time.Now()) {
		p.next = d.getNextProgressRound()
	}
	d.nextRound = earliest(d.nextRound, p.next)
	return p.next
}

// judgeProgress reports whether the check holds. It does not return if the check has missed its deadline.
func (d *drainState) judgeProgress(c check) (holds bool) {
	s := d.sim
	var r retry
	r.update(s, s.evaluateCheck(c))
	lateness := time.Since(s.getFaultsEnd()) - c.within
	if r.holds() || lateness < 0 {
		return r.holds()
	}
	d.runExtraRounds(&r, func() checkResult { return s.evaluateCheck(c) })
	if r.holds() || r.skipped && lateness < c.getGracePeriod() {
		return r.holds()
	}
	if r.err == nil {
		r.err = errCheckBlocked
	} else {
		s.run.TruncateLog(r.checkpoint)
	}
	s.run.Abort(c.newFailure(fmt.Errorf("not within %v of the faults stopping: %w", c.within, r.err)))
	return false
}

// getNextProgressRound returns an instant that is soon, and no later than any check's deadline.
func (d *drainState) getNextProgressRound() (next time.Time) {
	now, faultsEnd := time.Now(), d.sim.getFaultsEnd()
	for _, c := range d.progress.pending {
		remaining := c.within - now.Sub(faultsEnd)
		if remaining <= 0 {
			remaining += c.getGracePeriod()
		}
		if len(d.sim.declared.workers) > 0 {
			remaining = min(remaining, max(c.within/progressRounds+1, faultsEnd.Sub(now)))
		}
		next = earliest(next, now.Add(remaining))
	}
	return next
}
