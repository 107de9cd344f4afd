package sim

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/settlesim/settle/internal/logs"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
)

// Logger returns a logger to give to production code. Its lines, of every level, are part
// of the report of a run that fails, with their simulated time and the process of the task
// that logs. Those of other runs are dropped.
//
// The default loggers of log/slog and log need no such help; see [KeepLoggers].
func (s *Sim) Logger() *slog.Logger { return slog.New(logs.NewHandler(s.run, nil)) }

// Logger is [Sim.Logger] for lines that are this process's, even if a command's task logs them.
func (p *Process) Logger() *slog.Logger { return slog.New(logs.NewHandler(p.sim.run, p.tasks)) }

// KeepLoggers lets what the runs write to the default loggers of log/slog and log go where
// it usually does. Without it, those lines go into the report.
func KeepLoggers() Option { return func(s *settings) { s.keepLoggers = true } }

// startObserving connects the default loggers, the backlogs and the debugger to the run. It is called in the run's bubble.
func (s *Sim) startObserving() {
	if !s.settings.keepLoggers {
		s.logRoute.Open(s.run)
	}
	if !s.run.IsTracing() {
		return
	}
	s.run.SetBacklogReporter(s.describeBacklogs)
	if number := s.settings.breakEvent; number > 0 {
		s.run.SetBreakpoint(number, func(e record.Event) {
			event := report.NewEvent(e)
			fmt.Fprintf(os.Stderr, "settle: stopped at event %d, %s\n", number, event)
			stopDebugger(event.Location.File, event.Location.Line)
		})
	}
}
