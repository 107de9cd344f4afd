package rt

import (
	"fmt"
	"path"
	"runtime"
	"time"
)

// IsGlobal reports whether g belongs to the process and not to this run, so that it is
// not a leak. Either it is attached, or a package-level Once started it, or it waits for work
// on an object that a package-level variable reaches. The first call for a given wait is slow.
func (s *Simulation) IsGlobal(g G) bool { return s.runtime.IsGlobal(int32(g)) }

// IsAttached reports whether g was started outside s, and became simulated when a
// simulated goroutine woke it. Close releases it.
func (s *Simulation) IsAttached(g G) bool { return s.runtime.IsAttached(int32(g)) }

// A Dependency is a way in which runs in one process affect each other through a
// goroutine. Package patch gives the runtime these numbers.
type Dependency uint8

// These are the kinds of dependency.
const (
	NoDependency         Dependency = iota
	LeftGoroutine                   // This run leaves a global goroutine.
	MetEarlierGoroutine             // This run woke a goroutine that an earlier run left.
	InterruptedGoroutine            // This run killed a shared goroutine, or ended while one was working.
)

// DescribeDependency names the goroutine, if any, through which this run and others in the same
// process affect each other. A fresh process for each run avoids that. Call it after Close.
func (s *Simulation) DescribeDependency() string {
	kind, site := s.runtime.GetDependency()
	switch Dependency(kind) {
	case LeftGoroutine:
		return "the goroutine started " + formatSite(site) + " is kept by package-level state and outlives its run"
	case MetEarlierGoroutine:
		return "the goroutine started " + formatSite(site) + " was left by an earlier run"
	case InterruptedGoroutine:
		return "the goroutine started " + formatSite(site) + " was still working when its run or process ended"
	}
	return ""
}

// DescribeProbableCause names the likeliest reason why this run might not repeat, or returns "".
// It is a hint for when one has not: most runs that have such a reason repeat exactly.
func (s *Simulation) DescribeProbableCause() string {
	wokenSite, attachedSite, sharedSite := s.runtime.GetSharedSites()
	switch {
	case wokenSite != 0:
		return "something outside the simulation ended the wait " + formatSite(wokenSite)
	case attachedSite != 0:
		return "the goroutine started " + formatSite(attachedSite) + " is shared by all runs"
	case sharedSite != 0:
		return "the package-level variable used " + formatSite(sharedSite) + " is shared by all runs"
	}
	return ""
}

func formatSite(site uintptr) string {
	frame, _ := runtime.CallersFrames([]uintptr{site}).Next()
	return fmt.Sprintf("in %s (%s:%d)", frame.Function, path.Base(frame.File), frame.Line)
}

// GetExternalWaitKey identifies the call sites at which goroutines now wait on channels
// that s did not create. It returns 0 if there are none.
func (s *Simulation) GetExternalWaitKey() uintptr { return s.runtime.GetExternalWaitKey() }

const (
	// minPollInterval is how long the controller first sleeps between two inspections of the external goroutines.
	minPollInterval = 200 * time.Microsecond
	// idlePollCount is how many consecutive inspections must find them idle, since one can miss a handoff between two.
	idlePollCount = 3
)

// WaitForExternalWakeup waits in real time until a simulated goroutine is woken, and reports whether
// one was. It returns false after about timeout, or once no external goroutine could act.
func (s *Simulation) WaitForExternalWakeup(timeout time.Duration) bool {
	idleCount := 0
	for waited, interval := time.Duration(0), minPollInterval; waited < timeout; waited, interval = waited+interval, min(2*interval, timeout/16) {
		_, pending := s.runtime.InspectExternalGoroutines()
		if s.runtime.SleepRealTime(int64(interval)) {
			return true
		}
		if idleCount++; pending {
			idleCount = 0
		} else if idleCount == idlePollCount {
			break
		}
	}
	return false
}

// WaitForExternalIdle waits in real time, for about timeout at most, until no external goroutine
// is running. The workers of a package-level pool can be attached only once they are blocked.
func (s *Simulation) WaitForExternalIdle(timeout time.Duration) {
	for waited := time.Duration(0); waited < timeout; waited += time.Millisecond {
		if running, _ := s.runtime.InspectExternalGoroutines(); !running {
			return
		}
		s.runtime.SleepRealTime(int64(time.Millisecond))
	}
}
