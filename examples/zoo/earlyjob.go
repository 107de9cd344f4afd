package zoo

import "context"

// Accounts signs users up, and welcomes each in a background job.
type Accounts struct {
	DB      DB
	Users   Table[string] // addresses, by name
	Enqueue Handler[Event]
}

// SignUp enqueues the job from inside the transaction. The queue is no part of that,
// so the job can run before the user exists.
func (a Accounts) SignUp(ctx context.Context, name string) error {
	return a.DB.InTx(ctx, func(ctx context.Context) error {
		if err := a.create(ctx, name); err != nil {
			return err
		}
		return a.Enqueue(ctx, Event{Key: name})
	})
}

// SignUpThenEnqueue is the tempting repair. A crash after the commit loses the job.
func (a Accounts) SignUpThenEnqueue(ctx context.Context, name string) error {
	if err := a.create(ctx, name); err != nil {
		return err
	}
	return a.Enqueue(ctx, Event{Key: name})
}

// SignUpFixed commits the job to the outbox, together with the user.
func (a Accounts) SignUpFixed(ctx context.Context, name string) error {
	return a.DB.InTx(ctx, func(ctx context.Context) error {
		if err := a.create(ctx, name); err != nil {
			return err
		}
		return a.DB.Append(ctx, Event{Key: name})
	})
}

func (a Accounts) create(ctx context.Context, name string) error {
	return a.Users.Put(ctx, name, name+"@example.com")
}

// Relay enqueues the jobs that are in the outbox.
func (a Accounts) Relay(ctx context.Context) error {
	return sendRows(ctx, a.DB, Query{Unsent: true}, a.Enqueue)
}

// A Greeter runs the jobs of [Accounts].
type Greeter struct {
	Users Table[string]
	Mail  func(ctx context.Context, idempotencyKey, address string) error
}

// Welcome mails a user, unless the account is gone.
func (g Greeter) Welcome(ctx context.Context, job Event) error {
	address, found, err := g.Users.Get(ctx, job.Key)
	if !found {
		return err
	}
	return g.Mail(ctx, "welcome "+job.Key, address)
}
