package fakequeue

import (
	"math"
	"time"
)

// An instant is a bubble time in Unix nanoseconds.
type instant = int64

const never instant = math.MaxInt64

func now() instant { return time.Now().UnixNano() }

// later returns t plus d, and stays short of never.
func later(t instant, d time.Duration) instant { return t + min(int64(d), never-1-t) }

func timeOf(t instant) time.Time {
	if t == never {
		return time.Time{}
	}
	return time.Unix(0, t)
}
