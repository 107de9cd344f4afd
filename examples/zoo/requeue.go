package zoo

import "context"

// A Node is one of several processes that work on the same jobs.
type Node struct {
	Name   string
	Jobs   Jobs
	Handle Handler[Job]
}

// Start puts back the jobs that the last shutdown left unfinished. It takes every
// claimed job for one of those, even if another node is running it.
func (n Node) Start(ctx context.Context) error {
	return n.restore(ctx, Job.claimed)
}

// StartFixed puts back only this node's jobs.
func (n Node) StartFixed(ctx context.Context) error {
	return n.restore(ctx, func(j Job) bool { return j.Worker == n.Name })
}

func (n Node) restore(ctx context.Context, unfinished func(Job) bool) error {
	jobs, err := n.Jobs.Rows.Scan(ctx, Page[Job]{Where: unfinished})
	if err != nil {
		return err
	}
	return n.Jobs.Release(ctx, jobs...)
}

// RunOnce works on one job.
func (n Node) RunOnce(ctx context.Context) error { return n.Jobs.WorkOne(ctx, n.Name, n.Handle) }
