package plain

import (
	"time"

	"github.com/settlesim/settle/internal/record"
)

// The stock runtime does not say whether a timer is pending. To wait for as long as any
// task might wake, the backend sleeps for doubling intervals up to maxInterval. That takes
// no real time unless a ticker keeps firing without reaching a scheduling point, and then
// the backend gives up once the intervals become slow.
const (
	firstInterval = time.Second
	maxInterval   = 10 * 365 * 24 * time.Hour
	// An interval is slow if it takes 1/slowIntervalShare of the watchdog's timeout. It
	// takes two in a row to give up, so that one delay of the machine decides nothing.
	slowIntervalShare = 50
)

// clock is the part of a backend that advances the bubble's time.
type clock struct {
	advancing   bool
	interrupted bool
	interrupt   chan struct{}
	timer       *time.Timer
}

func (b *backend) AdvanceClock(limit time.Time) (woke bool) {
	if b.timer == nil {
		b.interrupt, b.timer = make(chan struct{}, 1), time.NewTimer(maxInterval)
	}
	b.interrupted = false
	if !limit.IsZero() {
		// Several intervals show the watchdog that a ticker without scheduling points is not a hang.
		interval := max(time.Hour, time.Until(limit)/1000)
		for remaining := time.Until(limit); remaining > 0 && !b.interrupted; remaining = time.Until(limit) {
			b.sleep(min(remaining, interval))
		}
		return b.interrupted
	}
	slowCount, slow := 0, b.port.WatchdogTimeout()/slowIntervalShare
	if b.port.Budget() == record.ShrinkBudget { // A smaller budget has reduced the timeout itself.
		slow /= slowIntervalShare
	}
	for interval := firstInterval; interval < maxInterval && slowCount < 2 && !b.interrupted; interval *= 2 {
		began := b.factory.getElapsed()
		b.sleep(interval)
		if slowCount++; b.factory.getElapsed()-began <= slow {
			slowCount = 0
		}
	}
	return b.interrupted
}

// sleep returns after the duration or when it is interrupted, once all other goroutines have blocked.
func (b *backend) sleep(duration time.Duration) {
	b.advancing = true
	b.unlockAll()
	b.timer.Reset(duration)
	select {
	case <-b.timer.C:
	case <-b.interrupt:
		b.timer.Stop()
	}
	b.lock()
	b.waitUntilBlocked()
	b.advancing = false
	if len(b.interrupt) > 0 {
		<-b.interrupt
	}
}

func (b *backend) InterruptAdvance() {
	if b.advancing && !b.interrupted && !b.port.IsAbandoned() {
		b.interrupted = true
		b.interrupt <- struct{}{}
	}
}
