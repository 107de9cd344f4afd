package wallet

import (
	"context"
	"fmt"
)

// A Bucket is a place where an account's money can be.
type Bucket int

// The buckets. Outside is where grants come from, so it is never positive.
const (
	Outside Bucket = iota
	Available
	Held
	Spent
	buckets
)

func (b Bucket) String() string { return [...]string{"outside", "available", "held", "spent"}[b] }

// Balances holds the cents in each [Bucket] of an account. They add up to zero.
type Balances [buckets]int64

func (b Balances) String() string {
	return fmt.Sprintf("%d granted: %d available, %d held, %d spent", -b[Outside], b[Available], b[Held], b[Spent])
}

// A Ref names a payment: a grant or a reservation, by its idempotency key.
type Ref struct{ Account, Key string }

func (r Ref) String() string { return r.Account + "/" + r.Key }

// A Stage is how far a payment has got.
type Stage string

// The stages.
const (
	Granted  Stage = "granted"
	Reserved Stage = "reserved"
	Captured Stage = "captured"
	Released Stage = "released"
	Refunded Stage = "refunded"
)

// A Payment is a grant or a reservation. The zero Payment does not exist.
type Payment struct {
	Stage Stage
	Cents int64
}

// An Entry is one line of the ledger.
type Entry struct {
	Ref      Ref
	From, To Bucket
	Cents    int64
}

// A Store is the database. An account that was never used has zero balances.
type Store interface {
	// InTx calls f in a transaction, which it commits only if f returns nil.
	InTx(ctx context.Context, f func(Tx) error) error
	Balances(ctx context.Context, account string) (Balances, error)
}

// A Tx is a transaction on a [Store].
type Tx interface {
	// Lock locks an account, used or not, until the transaction ends.
	Lock(ctx context.Context, account string) (Balances, error)
	SetBalances(ctx context.Context, account string, b Balances) error
	Payment(ctx context.Context, ref Ref) (Payment, error)
	SetPayment(ctx context.Context, ref Ref, p Payment) error
	Post(ctx context.Context, e Entry) error
}
