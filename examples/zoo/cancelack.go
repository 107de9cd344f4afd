package zoo

import (
	"context"
	"errors"
)

// A Subscriber acks the messages that its handler has processed, and nacks the rest.
type Subscriber[T any] struct {
	Process Handler[T]
	Report  func(error)
}

// Handle does not report a cancellation, which is normal during a shutdown. The same
// condition skips the nack.
func (s Subscriber[T]) Handle(ctx context.Context, message T, receipt Receipt) error {
	if err := s.Process(ctx, message); err != nil && !errors.Is(err, context.Canceled) {
		s.Report(err)
		return receipt.Nack(context.WithoutCancel(ctx), 0)
	}
	return receipt.Ack(context.WithoutCancel(ctx))
}

// HandleFixed nacks on any error.
func (s Subscriber[T]) HandleFixed(ctx context.Context, message T, receipt Receipt) error {
	if err := s.Process(ctx, message); err != nil {
		if !errors.Is(err, context.Canceled) {
			s.Report(err)
		}
		return receipt.Nack(context.WithoutCancel(ctx), 0)
	}
	return receipt.Ack(context.WithoutCancel(ctx))
}
