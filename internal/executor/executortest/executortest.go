// Package executortest lets a function stand in for an executor, in the tests of the packages above it.
package executortest

import (
	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/record"
)

// A Func is an executor.
type Func func(executor.RunSpec) executor.Result

// Run implements [executor.Executor]. It fills in the budget, and the history of a replay.
func (f Func) Run(spec executor.RunSpec) executor.Result {
	result := f(spec)
	if result.Budget = spec.Budget; spec.History != nil {
		result.History = spec.History.Clone()
	}
	return result
}

// FailIf returns a run that has a failure with that name if failed is true, and that passes otherwise.
func FailIf(failed bool, name string) (result executor.Result) {
	if failed {
		result.Failure = &record.Failure{Kind: record.Invariant, Name: name}
	}
	return result
}
