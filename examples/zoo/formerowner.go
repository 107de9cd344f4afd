package zoo

import "context"

// A GroupConsumer commits each record once it has handled it. Several share a group.
type GroupConsumer struct {
	Reader Reader
	Handle Handler[string]
}

// Run commits whether or not it still has the partition. Kafka accepts that, in place
// of the new owner's higher offset.
func (c GroupConsumer) Run(ctx context.Context) error {
	return c.run(ctx, func(ctx context.Context, r Record) error {
		return c.Reader.Commit(ctx, r.Offset+1)
	})
}

// RunFixed commits under the assignment that the record came from.
func (c GroupConsumer) RunFixed(ctx context.Context) error {
	return c.run(ctx, func(ctx context.Context, r Record) error {
		return c.Reader.CommitIn(ctx, r.Generation, r.Offset+1)
	})
}

func (c GroupConsumer) run(ctx context.Context, commit Handler[Record]) error {
	return eachRecord(ctx, c.Reader, func(ctx context.Context, r Record) error {
		if err := c.Handle(ctx, r.Value); err != nil {
			return err
		}
		_ = commit(ctx, r) // a rebalance can refuse it, and the record then comes again
		return nil
	})
}
