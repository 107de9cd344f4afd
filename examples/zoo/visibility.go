package zoo

import (
	"context"
	"time"
)

// A Reminder is a task that must not run before its time.
type Reminder struct {
	ID  string
	Due time.Time
}

// A ReminderWorker runs reminders from a queue that has a visibility timeout.
type ReminderWorker struct {
	Remind Handler[string]
}

// Handle holds an early reminder until it is due. If that outlasts the visibility
// timeout, the queue hands it to another worker too.
func (w ReminderWorker) Handle(ctx context.Context, r Reminder, receipt Receipt) error {
	if wait := time.Until(r.Due); wait > 0 {
		if err := Sleep(ctx, wait); err != nil {
			return err
		}
	}
	return w.run(ctx, r, receipt)
}

// HandleFixed has the broker do the waiting.
func (w ReminderWorker) HandleFixed(ctx context.Context, r Reminder, receipt Receipt) error {
	if wait := time.Until(r.Due); wait > 0 {
		return receipt.Nack(ctx, wait)
	}
	return w.run(ctx, r, receipt)
}

func (w ReminderWorker) run(ctx context.Context, r Reminder, receipt Receipt) error {
	if err := w.Remind(ctx, r.ID); err != nil {
		return err
	}
	return receipt.Ack(ctx)
}
