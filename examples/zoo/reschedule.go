package zoo

import (
	"context"
	"time"
)

// A Recurrence is an entry of the schedule.
type Recurrence struct {
	Name  string
	Every time.Duration
	Next  time.Time
}

// A Scheduler enqueues recurring jobs when they are due.
type Scheduler struct {
	Schedule Table[Recurrence]
	Enqueue  Handler[string]
}

// RunOnce takes each due entry out of the schedule, and puts it back with its next
// time. A crash in between ends it permanently.
func (s Scheduler) RunOnce(ctx context.Context) error {
	return s.enqueueDue(ctx, func(ctx context.Context, r Recurrence) error {
		if err := s.Schedule.Delete(ctx, r.Name); err != nil {
			return err
		}
		return s.Schedule.Put(ctx, r.Name, r)
	})
}

// RunOnceFixed moves the entry in one step.
func (s Scheduler) RunOnceFixed(ctx context.Context) error {
	return s.enqueueDue(ctx, func(ctx context.Context, r Recurrence) error {
		return s.Schedule.Put(ctx, r.Name, r)
	})
}

func (s Scheduler) enqueueDue(ctx context.Context, move Handler[Recurrence]) error {
	due, err := s.Schedule.Scan(ctx, Page[Recurrence]{Where: func(r Recurrence) bool { return !r.Next.After(time.Now()) }})
	for _, r := range due {
		if err := s.Enqueue(ctx, r.Name); err != nil {
			return err
		}
		r.Next = time.Now().Add(r.Every)
		if err := move(ctx, r); err != nil {
			return err
		}
	}
	return err
}
