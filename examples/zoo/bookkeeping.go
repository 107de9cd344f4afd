package zoo

import "context"

// A Poller runs the jobs of a table that it has to itself.
type Poller struct {
	Jobs   Table[Job]
	Handle Handler[Job]
}

// RunOnce runs a job and deletes it, both under ctx. After a shutdown the work may
// succeed, but cannot be recorded.
func (p Poller) RunOnce(ctx context.Context) error {
	return p.work(ctx, ctx)
}

// RunOnceFixed records the work whatever has become of ctx.
func (p Poller) RunOnceFixed(ctx context.Context) error {
	return p.work(ctx, context.WithoutCancel(ctx))
}

func (p Poller) work(ctx, recording context.Context) error {
	jobs, err := p.Jobs.Scan(ctx, Page[Job]{Limit: 1})
	if err != nil || len(jobs) == 0 {
		return err
	}
	if err := p.Handle(ctx, jobs[0]); err != nil {
		return err
	}
	return p.Jobs.Delete(recording, jobs[0].ID)
}
