package zoo

import (
	"context"
	"fmt"
)

// A Member is one of the tasks of a group.
type Member struct {
	Group       string
	Index, Size int
}

func (m Member) key() string { return fmt.Sprint(m.Group, "/", m.Index) }

// A Joiner calls back when all the members of a group have finished.
type Joiner struct {
	Flags    Cache[bool]
	Callback Handler[string]
}

// Finish records a member, and calls back if the group is complete. Members that
// finish together can all see it so.
func (j Joiner) Finish(ctx context.Context, m Member) error {
	if complete, err := j.record(ctx, m); !complete {
		return err
	}
	return j.Callback(ctx, m.Group)
}

// FinishFixed lets only the first of them call back.
func (j Joiner) FinishFixed(ctx context.Context, m Member) error {
	if complete, err := j.record(ctx, m); !complete {
		return err
	}
	if first, err := j.Flags.SetIfAbsent(ctx, m.Group+"/triggered", true, 0); !first {
		return err
	}
	return j.Callback(ctx, m.Group)
}

// record ignores a member that is delivered again.
func (j Joiner) record(ctx context.Context, m Member) (complete bool, err error) {
	if fresh, err := j.Flags.SetIfAbsent(ctx, m.key(), true, 0); !fresh {
		return false, err
	}
	for m.Index = range m.Size {
		if _, finished, err := j.Flags.Get(ctx, m.key()); !finished {
			return false, err
		}
	}
	return true, nil
}
