package zoo

import "context"

// A PoisonQueue is middleware that diverts the messages that cannot be handled, so
// that they are acked and do not come back.
type PoisonQueue[T any] struct {
	Next, Divert Handler[T]
}

// Handle takes any error for a bad message, even the one that a shutdown causes.
func (p PoisonQueue[T]) Handle(ctx context.Context, message T) error {
	if err := p.Next(ctx, message); err == nil {
		return nil
	}
	return p.Divert(context.WithoutCancel(ctx), message)
}

// HandleFixed gives the message back during a shutdown.
func (p PoisonQueue[T]) HandleFixed(ctx context.Context, message T) error {
	if err := p.Next(ctx, message); err == nil || ctx.Err() != nil {
		return err
	}
	return p.Divert(context.WithoutCancel(ctx), message)
}
