// Package redisworker takes jobs from a Redis list. A worker leases a job with a key that
// expires, so that another worker takes the job over after a crash.
//
// It imports nothing of Settle. Its test runs go-redis against miniredis, and crashes workers.
package redisworker

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// LeaseTTL is how long a job is reserved for the worker that took it.
const LeaseTTL = 10 * time.Second

const queueKey = "jobs"

// Enqueue adds a job. After an error, it may or may not have been added.
func Enqueue(ctx context.Context, client *redis.Client, jobID string) error {
	return client.RPush(ctx, queueKey, jobID).Err()
}

// A Worker handles each job at least once.
type Worker struct {
	Client *redis.Client
	Handle func(jobID string)
	// SetsTTLSeparately turns on the seeded bug: the lease is created by SETNX and gets
	// its TTL from EXPIRE, so a failure between the two leaves a lease that never expires.
	SetsTTLSeparately bool
}

// RunOnce handles the queued jobs that are not leased.
func (w *Worker) RunOnce(ctx context.Context) error {
	jobIDs, err := w.Client.LRange(ctx, queueKey, 0, -1).Result()
	if err != nil {
		return err
	}
	for _, jobID := range jobIDs {
		isAcquired, err := w.acquireLease(ctx, "lease:"+jobID)
		if err != nil {
			return err
		}
		if !isAcquired {
			continue
		}
		w.Handle(jobID)
		if err := w.Client.LRem(ctx, queueKey, 0, jobID).Err(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) acquireLease(ctx context.Context, key string) (bool, error) {
	if !w.SetsTTLSeparately {
		return w.Client.SetNX(ctx, key, "held", LeaseTTL).Result()
	}
	if isAcquired, err := w.Client.SetNX(ctx, key, "held", 0).Result(); !isAcquired || err != nil {
		return false, err
	}
	return true, w.Client.Expire(ctx, key, LeaseTTL).Err()
}
