package sim

import (
	"fmt"
	"slices"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/strategy"
)

// StateKey lets an [Exhaustive] search end a history at a state that it has already
// explored. The key must tell apart all states that can behave differently, those of the
// fakes and the time included. It is asked for only while nothing is in flight. It cannot
// be used with [Linearizable].
func (s *Sim) StateKey(key func() string) { s.checks.stateKey = key }

func (s *Sim) visitState() {
	if s.checks.stateKey == nil || len(s.work.jobs)+len(s.steps.paused) > 0 {
		return
	}
	if visitor, ok := s.input.Source.(strategy.StateVisitor); ok {
		if len(s.checks.afterRun) > 0 {
			s.Misusef("StateKey cannot prune a search that has Linearizable, whose result depends on every call so far")
		}
		s.run.RunAtomically("the state key", func() { visitor.VisitState(s.formatOwnState() + s.checks.stateKey()) })
	}
}

// formatOwnState returns the part of a state's key that the user cannot see: which actions
// are enabled, and which steps could be repeated.
func (s *Sim) formatOwnState() string {
	var parts []string
	for _, enabled := range s.steps.enabled {
		a := s.declared.actions[enabled.Index]
		parts = append(parts, a.getTitle())
		if a.command != nil && a.Target != "" {
			for _, earlier := range a.command.repeatables {
				parts = append(parts, a.Target+history.FormatValue(earlier.drawn))
			}
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%q", slices.Compact(parts))
}
