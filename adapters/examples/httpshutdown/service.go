// Package httpshutdown is an HTTP service that shuts down gracefully. It accepts orders
// into a batch, which it saves every second and once more before it exits.
//
// It imports nothing of Settle. Its test stops it while requests are in progress.
package httpshutdown

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// A Service accepts orders on port 8080.
type Service struct {
	// Save stores orders durably.
	Save func(orders []string)
	// SkipsShutdownWait turns on the seeded bug: Run takes the return of ListenAndServe
	// for the end of all handlers, but that comes as soon as Shutdown is called.
	SkipsShutdownWait bool

	mutex sync.Mutex
	batch []string
}

// Run serves until ctx ends, and returns when every accepted order is saved.
func (s *Service) Run(ctx context.Context) error {
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(s.acceptOrder), ReadTimeout: time.Minute}
	shutdownResult := make(chan error, 1)
	go func() {
		s.flushPeriodically(ctx)
		shutdownResult <- server.Shutdown(context.WithoutCancel(ctx))
	}()
	defer s.flush()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	if s.SkipsShutdownWait {
		return nil
	}
	return <-shutdownResult
}

func (s *Service) acceptOrder(w http.ResponseWriter, r *http.Request) {
	order, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.batch = append(s.batch, string(order))
	w.WriteHeader(http.StatusAccepted)
}

func (s *Service) flushPeriodically(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.flush()
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) flush() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.Save(s.batch)
	s.batch = nil
}
