package logs

import (
	"log/slog"
	"math"
	"strconv"
	"strings"

	"github.com/settlesim/settle/internal/engine"
)

// NewHandler returns a handler for all levels that writes into the trace of run,
// on behalf of p. If p is nil, that is the process of the task that logs. Unless run
// is traced, the lines are formatted and discarded.
func NewHandler(run *engine.Run, p *engine.Process) slog.Handler {
	return slog.NewTextHandler(traceWriter{run, p}, &slog.HandlerOptions{Level: slog.Level(math.MinInt)})
}

// A traceWriter receives the lines of a TextHandler.
type traceWriter struct {
	run     *engine.Run
	process *engine.Process
}

func (w traceWriter) Write(line []byte) (int, error) {
	if w.run.IsTracing() {
		w.run.LogFor(w.process, formatCompact(string(line)))
	}
	return len(line), nil
}

// formatCompact turns `time=T level=INFO msg="mail sent" to=b` into `INFO mail sent to=b`,
// as slog's own default handler prints it.
func formatCompact(line string) string {
	_, line, _ = strings.Cut(line, "level=")
	level, rest, _ := strings.Cut(line, " msg=")
	if quoted, err := strconv.QuotedPrefix(rest); err == nil && quoted[0] == '"' {
		message, _ := strconv.Unquote(quoted) // QuotedPrefix has validated it.
		rest = message + rest[len(quoted):]
	}
	return level + " " + rest
}
