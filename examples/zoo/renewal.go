package zoo

import (
	"context"
	"time"
)

// A Lease says who leads, and until when.
type Lease struct {
	Holder string
	Until  time.Time
}

// An Elector bids for the lease once in each period, and renews it if it leads.
type Elector struct {
	Name   string
	Leases Cache[Lease]
	Period time.Duration
	// Deposed is called when it finds that its lease has run out.
	Deposed func()
}

// Run takes the lease for one period, so the least latency makes a renewal late.
func (e Elector) Run(ctx context.Context) error { return e.campaign(ctx, e.Period) }

// RunFixed pads the lease.
func (e Elector) RunFixed(ctx context.Context) error { return e.campaign(ctx, e.Period+10*time.Second) }

func (e Elector) campaign(ctx context.Context, length time.Duration) error {
	ticker := time.NewTicker(e.Period)
	defer ticker.Stop()
	for leading := false; ctx.Err() == nil; {
		var err error
		if leading, err = e.bid(ctx, leading, length); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (e Elector) bid(ctx context.Context, leading bool, length time.Duration) (won bool, err error) {
	old, found, err := e.Leases.Get(ctx, "leader")
	if err != nil {
		return false, err
	}
	mine := Lease{Holder: e.Name, Until: time.Now().Add(length)}
	expired := time.Now().After(old.Until)
	if leading && (expired || old.Holder != e.Name) {
		e.Deposed()
	}
	switch {
	case !found:
		return e.Leases.SetIfAbsent(ctx, "leader", mine, 0)
	case expired || old.Holder == e.Name:
		return e.Leases.CompareAndSet(ctx, "leader", old, mine, 0)
	}
	return false, nil
}
