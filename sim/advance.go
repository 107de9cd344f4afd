package sim

import (
	"container/heap"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/engine"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// timeline is what a run knows about its simulated time.
type timeline struct {
	deadlines deadlineHeap
	// pausedDuration is the time that has passed while a task was paused, if sim.Stall bounds that.
	pausedDuration  time.Duration
	minTickerPeriod time.Duration // It is 0 until a ticker has been seen.
}

// UseTime adds the step "advance time" to a test with steps. The fake clock, a
// [Process.Loop] and fakes with leases call it.
func (s *Sim) UseTime() {
	defer s.lock().End()
	if s.findAction(history.AdvanceTime, "") != nil {
		return
	}
	s.AddAction(Action{Name: history.AdvanceTime, Weight: 0.7, MovesClock: true, Do: func(c *Step) {
		if c.planned != nil {
			c.getEntry().By = c.planned.By
		} else {
			durations := s.listAdvances()
			c.getEntry().By = durations[s.input.Source.ChooseIndex(len(durations))]
		}
		s.advance(c.getEntry().By, advanceOptions{yieldsToPauses: true})
	}})
}

// nextWakeup is the target of the advance that ends when a task wakes. Saved histories hold it.
const nextWakeup = "to the next wake"

func (s *Sim) addAdvanceToWakeup() {
	if s.findAction(history.AdvanceTime, nextWakeup) == nil {
		s.AddAction(Action{Name: history.AdvanceTime, Target: nextWakeup, MovesClock: true, Do: func(*Step) {
			s.advance(s.settings.getRest(), advanceOptions{endsAtWakeup: true})
		}})
	}
}

// mayAdvance is false while a pause could be delaying a command. The model could not know
// at what time the command had read the clock.
func (s *Sim) mayAdvance() bool { return len(s.steps.inFlight) == 0 || len(s.steps.paused) == 0 }

// Deadline tells the search that something is due at t, in simulated time. Generated
// advances then end just before it, on it and just after it. Fakes call it for their timers
// and leases. Call it for a deadline that is in your data, such as the end of a hold.
func (s *Sim) Deadline(t time.Time) {
	defer s.lock().End()
	s.timeline.deadlines.removeExpired()
	heap.Push(&s.timeline.deadlines, t.UnixNano())
}

// NextDeadline returns the first of the deadlines that is still in the future.
func (s *Sim) NextDeadline() (time.Time, bool) {
	defer s.lock().End()
	deadlines := &s.timeline.deadlines
	if deadlines.removeExpired(); len(*deadlines) == 0 {
		return time.Time{}, false
	}
	return time.Unix(0, (*deadlines)[0]), true
}

const (
	// An advance may aim at this many deadlines, and at deadlineMargin before and after each.
	targetDeadlineCount = 4
	deadlineMargin      = time.Millisecond
	// An advance spans at most shortAdvanceTicks periods of the fastest ticker, except for
	// one in longAdvanceInterval. That spans at most longAdvanceTicks if it has to deliver each.
	shortAdvanceTicks   = 50
	longAdvanceTicks    = 3000
	longAdvanceInterval = 32
	// assumedTickerPeriod stands in for the shortest period until the first run has shown it.
	assumedTickerPeriod = 200 * time.Millisecond
)

// listAdvances returns the durations that a generated advance chooses from.
func (s *Sim) listAdvances() []time.Duration {
	durations, now := history.RoundDurations(), time.Now()
	addTarget := func(deadline time.Time) {
		d := deadline.Sub(now)
		durations = append(durations, d-deadlineMargin, d, d+deadlineMargin)
	}
	if next := s.sumBacklogs().Next; !next.IsZero() {
		addTarget(next)
	}
	deadlines := &s.timeline.deadlines
	deadlines.removeExpired()
	for _, nanoseconds := range (*deadlines)[:min(len(*deadlines), targetDeadlineCount)] {
		addTarget(time.Unix(0, nanoseconds))
	}
	slices.Sort(durations)
	durations = slices.DeleteFunc(slices.Compact(durations), func(d time.Duration) bool { return d <= 0 })

	period := s.input.Profile.MinTickerPeriod
	if !s.input.Profile.Known {
		period = assumedTickerPeriod
	}
	if period == 0 || s.settings.bounds != nil {
		return durations
	}
	maxTicks := time.Duration(shortAdvanceTicks)
	if s.input.Source.ChooseIndex(longAdvanceInterval) == 0 {
		if s.config.Budget > record.FullBudget && s.run.Capabilities().ControlsRuntime {
			return durations
		}
		maxTicks = longAdvanceTicks
	}
	count, _ := slices.BinarySearch(durations, period*maxTicks+1)
	return durations[:max(count, 1)]
}

// maxAdvanceTicks bounds the ticks that one advance delivers one by one. A month under a one-second ticker is 2.7 million ticks.
const maxAdvanceTicks = 50_000_000

// lastYear leaves room for a drain before the runtime's clock overflows, in 2262.
const lastYear = 2200

// advanceOptions say when an advance ends early.
type advanceOptions struct {
	endsAtWakeup bool
	// yieldsToPauses ends it as soon as a pause could be delaying a command.
	yieldsToPauses bool
}

// advance moves the clock by duration, and settles at each instant at which a task wakes. It reports whether one woke.
func (s *Sim) advance(duration time.Duration, options advanceOptions) (woke bool) {
	until := time.Now().Add(duration)
	if until.Year() >= lastYear {
		if !options.endsAtWakeup {
			s.Misusef("an advance by %v would pass the year %d, where simulated time ends", duration, lastYear)
		}
		until = time.Date(lastYear, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	wait := s.run.NewWait(engine.WaitLimits{IdleTicks: idleTickLimit, Ticks: maxAdvanceTicks})
	var pausedSince time.Time
	result := s.runUntil(wait, func() (time.Time, bool) {
		if !pausedSince.IsZero() {
			s.timeline.pausedDuration += time.Since(pausedSince)
		}
		tickCount, _ := wait.MeasureTicks()
		if woke = tickCount > 0; woke && options.endsAtWakeup || !until.After(time.Now()) {
			return until, true
		}
		if pausedSince = (time.Time{}); s.settings.boundsPauses && s.stage != settingUp && s.run.HasPausedTasks() {
			remaining := s.settings.MaxStall - s.timeline.pausedDuration
			if remaining > 0 {
				pausedSince = time.Now()
				return earliest(until, pausedSince.Add(remaining)), options.yieldsToPauses && s.mayPauseDelayCommand()
			}
			s.resumeUntilNonePaused()
			return until, options.endsAtWakeup
		}
		return until, options.yieldsToPauses && s.mayPauseDelayCommand()
	})
	if result == truncated {
		s.run.Abort(wait.Diagnose(true, []*engine.Task{s.main}))
	}
	s.timeline.observeTicks(wait)
	return woke
}

// resumeUntilNonePaused resumes the paused tasks, and any that are paused meanwhile.
func (s *Sim) resumeUntilNonePaused() {
	for count := 0; count < faultPhaseLimit && s.run.HasPausedTasks(); count++ {
		s.resumeAll()
		s.run.Settle()
		s.checkInvariants()
	}
}

// mayPauseDelayCommand reports whether a task is paused while a command in flight waits for something other than time.
func (s *Sim) mayPauseDelayCommand() bool {
	if len(s.steps.inFlight) == 0 || !s.run.HasPausedTasks() {
		return false
	}
	return slices.ContainsFunc(s.steps.inFlight, func(c *Step) bool {
		status := c.task.Status()
		return status.State != engine.Ended && !status.Crashed && !s.run.IsAsleep(c.task)
	})
}

// observeTicks learns the shortest period of the tickers from a wait that has ended.
func (t *timeline) observeTicks(wait *engine.Wait) {
	const minTickCount = 4 // Fewer may be timeouts, and not a ticker.
	count, duration := wait.MeasureTicks()
	if count >= minTickCount && (t.minTickerPeriod == 0 || duration/time.Duration(count) < t.minTickerPeriod) {
		t.minTickerPeriod = duration / time.Duration(count)
	}
}

// A deadlineHeap holds instants, in Unix nanoseconds.
type deadlineHeap []int64

func (d *deadlineHeap) removeExpired() {
	for now := time.Now().UnixNano(); len(*d) > 0 && (*d)[0] <= now; {
		heap.Pop(d)
	}
}

func (d deadlineHeap) Len() int           { return len(d) }
func (d deadlineHeap) Less(i, j int) bool { return d[i] < d[j] }
func (d deadlineHeap) Swap(i, j int)      { d[i], d[j] = d[j], d[i] }
func (d *deadlineHeap) Push(x any)        { *d = append(*d, x.(int64)) }

func (d *deadlineHeap) Pop() any {
	*d = (*d)[:len(*d)-1]
	return nil
}
