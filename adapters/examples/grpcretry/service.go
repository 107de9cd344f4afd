// Package grpcretry is a gRPC payment service that stops gracefully, and a client with a
// retry policy. An order must be charged once, however often its request is retried.
//
// It imports nothing of Settle. Its test resets connections and stops the server during calls.
package grpcretry

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// A Bug selects a seeded bug. The zero value is none.
type Bug int

const (
	// NoOrderLock lets a retry look for the receipt while the first attempt is still charging.
	NoOrderLock Bug = iota + 1
	// NoGracefulStop calls Stop, which does not wait for handlers, so Receipts is closed under them.
	NoGracefulStop
)

// Receipts is a connection to a durable set of the orders that have been charged.
type Receipts interface {
	Contains(orderID string) (bool, error)
	Add(orderID string) error
	Close()
}

// A Service takes payments on port 9000.
type Service struct {
	// Charge debits the customer. It is not idempotent.
	Charge   func(orderID string)
	Receipts Receipts
	Bug      Bug

	orderLocks sync.Map // from order ID to *sync.Mutex
}

// Run serves until ctx ends, waits for the calls in progress, and closes s.Receipts.
func (s *Service) Run(ctx context.Context) error {
	defer s.Receipts.Close()
	listener, err := net.Listen("tcp", ":9000")
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	server.RegisterService(newServiceDesc(s.pay), nil)
	stopServer := server.GracefulStop
	if s.Bug == NoGracefulStop {
		stopServer = server.Stop
	}
	defer context.AfterFunc(ctx, stopServer)()
	return server.Serve(listener)
}

func (s *Service) pay(orderID string) error {
	if s.Bug != NoOrderLock {
		entry, _ := s.orderLocks.LoadOrStore(orderID, new(sync.Mutex))
		mutex := entry.(*sync.Mutex)
		mutex.Lock()
		defer mutex.Unlock()
	}
	if isPaid, err := s.Receipts.Contains(orderID); isPaid || err != nil {
		return err
	}
	s.Charge(orderID)
	return s.Receipts.Add(orderID)
}

// newServiceDesc replaces generated code for: rpc Pay(StringValue) returns (Empty).
func newServiceDesc(pay func(orderID string) error) *grpc.ServiceDesc {
	handler := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var orderID wrapperspb.StringValue
		if err := decode(&orderID); err != nil {
			return nil, err
		}
		return &emptypb.Empty{}, pay(orderID.GetValue())
	}
	return &grpc.ServiceDesc{ServiceName: "Payments", Methods: []grpc.MethodDesc{{MethodName: "Pay", Handler: handler}}}
}
