package engine

import "github.com/settlesim/settle/internal/record"

// An anchor is one occurrence of an operation or a fault in a task, during the current step.
type anchor struct {
	task       *Task
	op         *record.Op
	occurrence int // It counts from 1.
	isFault    bool
}

// fakeOp is the SyncOp of a task whose scheduling point is a call on a fake.
const fakeOp = record.SyncOpCount

// syncOps holds the name and the hash of each of Go's own operations. It is never changed.
var syncOps = func() (all [record.SyncOpCount]opCount) {
	for number := range all {
		op := record.Op{Name: record.SyncOp(number).String()}
		all[number] = opCount{op: op, hash: op.Hash()}
	}
	return all
}()

// occurrenceCounts counts a task's scheduling points and injection points during one
// step. Most points are at Go's own operations, which are therefore counted without a search.
type occurrenceCounts struct {
	step    int
	syncOps [record.SyncOpCount]int32
	fakeOps []opCount
}

type opCount struct {
	op      record.Op
	hash    uint64
	count   int
	isFault bool
}

// getCounts returns the task's counts, which start again from zero in each step.
func (t *Task) getCounts(step int) *occurrenceCounts {
	if t.occurrences.step != step {
		t.occurrences = occurrenceCounts{step: step, fakeOps: t.occurrences.fakeOps[:0]}
	}
	return &t.occurrences
}

// countPoint counts the scheduling point that t is at, and also returns the hash of its operation.
func (t *Task) countPoint(step int) (anchor, uint64) {
	if t.syncOp == fakeOp {
		return t.countFakeOp(step, &t.candidate.Op, false)
	}
	return t.countSyncOp(step, t.syncOp), syncOps[t.syncOp].hash
}

func (t *Task) countSyncOp(step int, op record.SyncOp) anchor {
	count := &t.getCounts(step).syncOps[op]
	*count++
	return anchor{task: t, op: &syncOps[op].op, occurrence: int(*count)}
}

// countFakeOp counts a fake's operation or fault, and also returns its hash.
func (t *Task) countFakeOp(step int, op *record.Op, isFault bool) (anchor, uint64) {
	counts := t.getCounts(step)
	for i := range counts.fakeOps {
		if c := &counts.fakeOps[i]; c.op.Name == op.Name && c.isFault == isFault && c.op.On == op.On {
			c.count++
			return anchor{t, op, c.count, isFault}, c.hash
		}
	}
	hash := op.Hash()
	counts.fakeOps = append(counts.fakeOps, opCount{op: *op, hash: hash, count: 1, isFault: isFault})
	return anchor{t, op, 1, isFault}, hash
}
