package zoo

import "context"

// A Tailer follows a topic, and goes on from the committed offset after a restart.
type Tailer struct {
	Reader Reader
	Handle Handler[string]
}

// Run commits the offset of the record that it has handled. But a committed offset
// names the next record to read.
func (t Tailer) Run(ctx context.Context) error {
	return t.run(ctx, func(handled Record) int64 { return handled.Offset })
}

// RunFixed commits the offset after it.
func (t Tailer) RunFixed(ctx context.Context) error {
	return t.run(ctx, func(handled Record) int64 { return handled.Offset + 1 })
}

func (t Tailer) run(ctx context.Context, offset func(Record) int64) error {
	return eachRecord(ctx, t.Reader, func(ctx context.Context, r Record) error {
		if err := t.Handle(ctx, r.Value); err != nil {
			return err
		}
		return t.Reader.Commit(ctx, offset(r))
	})
}
