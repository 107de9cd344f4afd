package zoo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// A Router handles each message in a goroutine of its own, and publishes the result.
type Router struct {
	Receive func(context.Context) (string, Receipt, error)
	Handle  func(context.Context, string) (string, error)
	Publish Handler[string]
	Report  func(error)

	handlers sync.WaitGroup
	closed   atomic.Bool // the publisher
}

// Run routes until ctx ends. It closes the publisher as soon as the input has ended,
// under the handlers that are still at work.
func (r *Router) Run(ctx context.Context) error {
	err := r.route(ctx)
	r.closed.Store(true)
	r.handlers.Wait()
	return err
}

// RunFixed waits for the handlers first.
func (r *Router) RunFixed(ctx context.Context) error {
	err := r.route(ctx)
	r.handlers.Wait()
	r.closed.Store(true)
	return err
}

func (r *Router) route(ctx context.Context) error {
	for {
		message, receipt, err := r.Receive(ctx)
		if err != nil {
			return err
		}
		r.handlers.Go(func() {
			if err := r.forward(context.WithoutCancel(ctx), message, receipt); err != nil {
				r.Report(fmt.Errorf("%s: %w", message, err))
			}
		})
	}
}

func (r *Router) forward(ctx context.Context, message string, receipt Receipt) error {
	result, err := r.Handle(ctx, message)
	if err != nil {
		return err
	}
	if r.closed.Load() {
		return errors.New("the publisher is closed")
	}
	if err := r.Publish(ctx, result); err != nil {
		return err
	}
	return receipt.Ack(ctx)
}
