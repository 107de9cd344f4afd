package zoo

import (
	"cmp"
	"context"
	"slices"
)

// A CursorRelay publishes the outbox as a log: it changes no row, and remembers how
// far it has read.
type CursorRelay struct {
	DB      DB
	Publish Handler[Event]

	last Row
}

// RunOnce publishes the rows past the highest id that it has seen. But ids are drawn
// at the insert and rows appear at the commit, so a lower one can still turn up.
func (r *CursorRelay) RunOnce(ctx context.Context) error {
	rows, err := r.DB.Select(ctx, Query{After: r.last.ID})
	if err != nil {
		return err
	}
	return r.publish(ctx, rows)
}

// RunOnceFixed reads in the order of transactions, and stops at the oldest open one.
func (r *CursorRelay) RunOnceFixed(ctx context.Context) error {
	horizon, err := r.DB.OldestOpen(ctx)
	if err != nil {
		return err
	}
	rows, err := r.DB.Select(ctx, Query{})
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(row Row) bool { return row.Tx >= horizon || byTx(row, r.last) <= 0 })
	slices.SortFunc(rows, byTx)
	return r.publish(ctx, rows)
}

func byTx(a, b Row) int { return cmp.Or(cmp.Compare(a.Tx, b.Tx), cmp.Compare(a.ID, b.ID)) }

func (r *CursorRelay) publish(ctx context.Context, rows []Row) error {
	for _, row := range rows {
		if err := r.Publish(ctx, row.Event); err != nil {
			return err
		}
		r.last = row
	}
	return nil
}
