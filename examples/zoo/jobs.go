package zoo

import (
	"context"
	"time"
)

// A Job is a row of the job table. It is deleted when it is done.
type Job struct {
	ID      string
	Key     string        // what it works on
	Takes   time.Duration // how much work it is
	Timeout time.Duration // after which it counts as stuck; 0 means never
	Worker  string        // that has claimed it; empty while it is pending
	Started time.Time
}

func (j Job) pending() bool { return j.Worker == "" }
func (j Job) claimed() bool { return j.Worker != "" }

func (j Job) stuck() bool { return j.claimed() && j.Timeout > 0 && time.Since(j.Started) > j.Timeout }

// Jobs is a job queue in a database.
type Jobs struct {
	DB   DB
	Rows Table[Job]
}

// Claim gives the first pending job to a worker.
func (q Jobs) Claim(ctx context.Context, worker string) (job Job, found bool, err error) {
	err = q.DB.InTx(ctx, func(ctx context.Context) error {
		if err := q.DB.Lock(ctx, "claim"); err != nil {
			return err
		}
		pending, err := q.Rows.Scan(ctx, Page[Job]{Where: Job.pending, Limit: 1})
		if err != nil || len(pending) == 0 {
			return err
		}
		job, found = pending[0], true
		job.Worker, job.Started = worker, time.Now()
		return q.Rows.Put(ctx, job.ID, job)
	})
	return job, found && err == nil, err
}

// Release makes jobs pending again.
func (q Jobs) Release(ctx context.Context, jobs ...Job) error {
	for _, job := range jobs {
		job.Worker, job.Started = "", time.Time{}
		if err := q.Rows.Put(ctx, job.ID, job); err != nil {
			return err
		}
	}
	return nil
}

// WorkOne claims a job, if there is one, and deletes it once handle has succeeded.
func (q Jobs) WorkOne(ctx context.Context, worker string, handle Handler[Job]) error {
	job, found, err := q.Claim(ctx, worker)
	if !found {
		return err
	}
	if err := handle(ctx, job); err != nil {
		return err
	}
	return q.Rows.Delete(ctx, job.ID)
}
