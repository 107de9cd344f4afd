package zoo

import "context"

// sendRows publishes the rows that q selects, and marks each as sent.
func sendRows(ctx context.Context, db DB, q Query, publish Handler[Event]) error {
	rows, err := db.Select(ctx, q)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := publish(ctx, row.Event); err != nil {
			return err
		}
		if err := db.MarkSent(ctx, row.ID); err != nil {
			return err
		}
	}
	return nil
}
