package zoo

import (
	"context"
	"sync"
)

// UniqueJobs runs at most one job of each key at a time.
type UniqueJobs struct {
	Jobs   Jobs
	Handle Handler[Job]

	mu     sync.Mutex
	passes map[string]pass // the latest of each worker
}

type pass struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// Enqueue adds a job, unless there is one with its key.
func (u *UniqueJobs) Enqueue(ctx context.Context, job Job) error {
	return u.Jobs.DB.InTx(ctx, func(ctx context.Context) error {
		if err := u.Jobs.DB.Lock(ctx, job.Key); err != nil {
			return err
		}
		same, err := u.Jobs.Rows.Scan(ctx, Page[Job]{Where: func(j Job) bool { return j.Key == job.Key }})
		if err != nil || len(same) > 0 {
			return err
		}
		return u.Jobs.Rows.Put(ctx, job.ID, job)
	})
}

// Rescue discards the jobs that have overrun. That frees their keys, and their
// workers carry on.
func (u *UniqueJobs) Rescue(ctx context.Context) error {
	return u.discard(ctx, func(Job) {})
}

// RescueFixed first cancels the worker, and waits until it has let go.
func (u *UniqueJobs) RescueFixed(ctx context.Context) error {
	return u.discard(ctx, func(job Job) {
		u.mu.Lock()
		p := u.passes[job.Worker]
		u.mu.Unlock()
		p.cancel()
		<-p.done
	})
}

func (u *UniqueJobs) discard(ctx context.Context, before func(Job)) error {
	stuck, err := u.Jobs.Rows.Scan(ctx, Page[Job]{Where: Job.stuck})
	for _, job := range stuck {
		before(job)
		if err := u.Jobs.Rows.Delete(ctx, job.ID); err != nil {
			return err
		}
	}
	return err
}

// Work has the named worker run one job.
func (u *UniqueJobs) Work(ctx context.Context, worker string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := pass{cancel, make(chan struct{})}
	defer close(p.done)

	u.mu.Lock()
	if u.passes == nil {
		u.passes = map[string]pass{}
	}
	u.passes[worker] = p
	u.mu.Unlock()
	return u.Jobs.WorkOne(ctx, worker, u.Handle)
}
