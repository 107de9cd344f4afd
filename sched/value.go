package sched

import (
	"github.com/settlesim/settle/internal/compact"
	"github.com/settlesim/settle/internal/deepcopy"
)

// Copy returns a copy of v with all that it refers to, unexported fields included, so that a
// fake shares no memory with its callers. Functions, channels, errors and contexts are shared.
func Copy[T any](v T) T { return deepcopy.Of(v) }

// NewCopier returns a function that is like [Copy], and that costs nothing if assignment copies all of a T.
func NewCopier[T any]() func(T) T { return deepcopy.For[T]().Copy }

// Format returns v on one short line, for [Call.Detail]. The text holds no address, and so is the same in each run.
func Format[T any](v T) string { return compact.Format(v) }

// FormatList joins the first few parts with commas, and counts the others.
func FormatList(parts []string) string { return compact.Join(parts) }
