package sim

import (
	"slices"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/socket"
)

// networkScenario is a Sim as its sockets see it.
type networkScenario struct{ *Sim }

// installNetwork makes the run's sockets simulated ones.
func (s *Sim) installNetwork() { s.network = socket.Install(s.run, networkScenario{s}) }

func (s networkScenario) ListProcessNames() []string {
	defer s.lock().End()
	names := []string{s.root.Name()}
	for _, spec := range s.declared.processes {
		names = append(names, spec.name)
	}
	return names
}

func (s networkScenario) Attach() {
	s.declareAwaitsStop() // The tasks that wait on sockets end only after the last cleanup.
	s.AddBacklog(func() Backlog {
		packetCount, next := s.network.GetBacklog()
		return Backlog{Name: socket.FakeName, Items: packetCount, Next: next, Describe: func() string { return "delayed packets" }}
	})
}

func (s networkScenario) NoteExternal(operation string) {
	defer s.lock().End()
	if noted := &s.transcript.External; len(*noted) < executor.MaxExternalCount && !slices.Contains(*noted, operation) {
		*noted = append(*noted, operation)
	}
}
