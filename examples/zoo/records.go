package zoo

import "context"

// eachRecord handles records until ctx ends or handle fails. It lets the one in hand
// be finished.
func eachRecord(ctx context.Context, reader Reader, handle Handler[Record]) error {
	for {
		record, err := reader.Receive(ctx)
		if err != nil {
			return err
		}
		if err := handle(context.WithoutCancel(ctx), record); err != nil {
			return err
		}
	}
}
