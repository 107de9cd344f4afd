package zoo

import "context"

// A Rescuer puts back the jobs whose workers have died. A job without a timeout is
// exempt, since it may just be slow.
type Rescuer struct {
	Jobs     Jobs
	PageSize int
}

// RunOnce looks at the first page of claimed jobs. If all of those are exempt, it
// never sees the others.
func (r Rescuer) RunOnce(ctx context.Context) error {
	_, err := r.rescuePage(ctx, "")
	return err
}

// RunOnceFixed goes on to the next page.
func (r Rescuer) RunOnceFixed(ctx context.Context) error {
	for after := ""; ; {
		page, err := r.rescuePage(ctx, after)
		if err != nil || len(page) < r.PageSize {
			return err
		}
		after = page[len(page)-1].ID
	}
}

func (r Rescuer) rescuePage(ctx context.Context, after string) ([]Job, error) {
	page, err := r.Jobs.Rows.Scan(ctx, Page[Job]{After: after, Where: Job.claimed, Limit: r.PageSize})
	for _, job := range page {
		if job.stuck() && err == nil {
			err = r.Jobs.Release(ctx, job)
		}
	}
	return page, err
}
