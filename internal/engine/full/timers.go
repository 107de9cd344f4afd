package full

import (
	"time"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/rt"
)

func (b *backend) VisitTimers(visit func(record.Timer) (visitLater bool)) {
	b.simulation.VisitTimers(func(t rt.Timer) bool { return visit(record.Timer(t)) })
}

func (b *backend) JumpClock(to time.Time) (woke bool) {
	b.simulation.JumpClock(to)
	return b.pollWakeups()
}
