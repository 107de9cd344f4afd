package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/engine"
)

// pendingWork holds what must end before the system can be at rest, besides backlogs and timers.
type pendingWork struct {
	jobs    []*engine.Task
	outages []*func() // Each function ends one outage.
	// faultsEndedAt is when the fault phase or the drain began, or an outage ended.
	faultsEndedAt time.Time
}

// A Backlog is the work that a fake holds.
type Backlog struct {
	// Name says where it is, for reports: "events".
	Name string
	// Items counts the messages or rows that have not been dealt with. The system is not at
	// rest while there are any, and a drain allows more work for more of them.
	Items int
	// Next is when the passing of time will next give some task work, as when a lease
	// expires. The system is not at rest before then. Zero means never.
	Next time.Time
	// Describe, if set, says what the items are: "message 3 (leased), message 4". It is called
	// only for a report. Set it only if [Sim.Tracing], since a closure costs an allocation.
	Describe func() string
}

// AddBacklog has drains and generated advances ask a fake for its backlog. The function is
// called often, when the run has settled, and must be quick.
func (s *Sim) AddBacklog(backlog func() Backlog) {
	defer s.lock().End()
	s.declared.backlogs = append(s.declared.backlogs, backlog)
}

// sumBacklogs returns the sum of the fakes' items, and the first of their next instants that is in the future.
func (s *Sim) sumBacklogs() (sum Backlog) {
	now := time.Now()
	for _, getBacklog := range s.declared.backlogs {
		b := getBacklog()
		sum.Items += b.Items
		if b.Next.After(now) && (sum.Next.IsZero() || b.Next.Before(sum.Next)) {
			sum.Next = b.Next
		}
	}
	return sum
}

// describeBacklogs lists the fakes' backlogs for a report.
func (s *Sim) describeBacklogs() (lines []string) {
	for _, getBacklog := range s.declared.backlogs {
		b := getBacklog()
		if b.Items == 0 {
			continue
		}
		line := fmt.Sprintf("%d in %s", b.Items, b.Name)
		if b.Describe != nil {
			line += ": " + b.Describe()
		}
		lines = append(lines, line)
	}
	return lines
}

// Outage notes that a fault has begun which lasts until something ends it, such as a
// partition. The next drain does, by calling heal. If it ends before, call over.
// Meanwhile the time limit of a progress check does not run.
func (s *Sim) Outage(heal func()) (over func()) {
	defer s.lock().End()
	w := &s.work
	w.outages = append(w.outages, &heal)
	return func() {
		defer s.lock().End()
		w.outages = slices.DeleteFunc(w.outages, func(other *func()) bool { return other == &heal })
		w.faultsEndedAt = time.Now()
	}
}

func (w *pendingWork) healOutages() {
	outages := w.outages
	w.outages = nil
	for _, heal := range outages {
		(*heal)()
		w.faultsEndedAt = time.Now()
	}
}
