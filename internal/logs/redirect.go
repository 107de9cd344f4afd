package logs

import (
	"context"
	"io"
	"log"
	"log/slog"
	"os"
	"reflect"
	"regexp"
	"slices"
	"sync"
)

// redirectMutex keeps two tests from each installing a router.
var redirectMutex sync.Mutex

// Redirect installs routers in front of the default loggers, unless they are there. They
// remain, since other tests may be logging at any moment.
func Redirect() {
	redirectMutex.Lock()
	defer redirectMutex.Unlock()

	// slog's first handler writes through package log, and must not be wrapped:
	// SetDefault would make package log write to it in turn.
	handler := slog.Default().Handler()
	if _, isInstalled := handler.(*handlerRouter); !isInstalled && !hasType(handler, "*slog.defaultHandler") {
		out, flags := log.Writer(), log.Flags()
		slog.SetDefault(slog.New(&handlerRouter{original: handler}))
		if !hasType(out, "*slog.handlerWriter") { // The output of package log had been set to another writer.
			log.SetOutput(out)
			log.SetFlags(flags)
		}
	}
	// Any other writer is there for a test to read.
	out := log.Writer()
	if _, isFile := out.(*os.File); isFile || out == io.Discard {
		log.SetOutput(writerRouter{original: out})
	}
}

func hasType[T any](v T, name string) bool {
	t := reflect.TypeOf(v)
	return t != nil && t.String() == name
}

type writerRouter struct{ original io.Writer }

// timestampPattern matches the date and time that package log puts in a line.
var timestampPattern = regexp.MustCompile(`\d{4}/\d\d/\d\d \d\d:\d\d:\d\d(\.\d+)? `)

func (w writerRouter) Write(line []byte) (int, error) {
	run := findRun()
	if run == nil {
		return w.original.Write(line)
	}
	if run.IsTracing() {
		text, prefixLength := string(line), len(log.Prefix())
		if span := timestampPattern.FindStringIndex(text); span != nil && span[0] <= prefixLength {
			text = text[:span[0]] + text[span[1]:]
		}
		run.LogFor(nil, text)
	}
	return len(line), nil
}

type handlerRouter struct {
	original slog.Handler
	// The functions in derivations, applied in order, made this handler from the default one.
	derivations []func(slog.Handler) slog.Handler
}

func (h *handlerRouter) Enabled(ctx context.Context, level slog.Level) bool {
	return h.original.Enabled(ctx, level)
}

func (h *handlerRouter) Handle(ctx context.Context, record slog.Record) error {
	run := findRun()
	if run == nil {
		return h.original.Handle(ctx, record)
	}
	handler := NewHandler(run, nil)
	for _, derive := range h.derivations {
		handler = derive(handler)
	}
	return handler.Handle(ctx, record)
}

func (h *handlerRouter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.derive(func(from slog.Handler) slog.Handler { return from.WithAttrs(slices.Clone(attrs)) })
}

func (h *handlerRouter) WithGroup(name string) slog.Handler {
	return h.derive(func(from slog.Handler) slog.Handler { return from.WithGroup(name) })
}

func (h *handlerRouter) derive(derivation func(slog.Handler) slog.Handler) slog.Handler {
	return &handlerRouter{derivation(h.original), append(slices.Clip(h.derivations), derivation)}
}
