//go:build ignore

package testing

// A library can take over synctest.Test, and run its function many times, each
// on a T that reports to the library instead of to the real test.

import (
	"context"
	"math"
	"runtime"
	"strings"
)

var settleExplorer func(t *T, f func(*T)) (handled bool)

// SettleSetExplorer must be called during initialization.
func (*M) SettleSetExplorer(explore func(t *T, f func(*T)) (handled bool)) { settleExplorer = explore }

// SettleExplore reports whether an explorer has dealt with a call of synctest.Test.
func (t *T) SettleExplore(f func(*T)) (handled bool) {
	return settleExplorer != nil && !t.isSynctest && !t.cleanupStarted.Load() && settleExplorer(t, f)
}

// SettleAncestors returns t and the tests that enclose it.
func (t *T) SettleAncestors() (tests []any) {
	for c := &t.common; c != nil; c = c.parent {
		tests = append(tests, c)
	}
	return tests
}

// A settleAttempt stands between one attempt's T and the real test.
type settleAttempt struct {
	log, fail func(text string)
	helper    func()
	echo      bool   // The real test receives the log too.
	errorText string // Error or Fatal has logged it, and is about to call Fail.
}

// SettleAttempt calls f, and then its cleanups, on the calling goroutine and with
// a T like that of synctest.Test. It calls done last, even if f ends the goroutine.
func (t *T) SettleAttempt(f func(*T), echo bool, log, fail func(text string), helper func(), done func(skipped bool)) {
	attempt := &T{common: common{name: t.name, parent: &t.common, level: t.level + 1, isSynctest: true}, tstate: t.tstate}
	attempt.importPath, attempt.modulePath = t.importPath, t.modulePath
	attempt.ctx, attempt.cancelCtx = context.WithCancel(context.Background())
	attempt.settle = &settleAttempt{log: log, fail: fail, helper: helper, echo: echo}
	attempt.lastRaceErrors.Store(math.MaxInt64) // The library detects races itself.
	defer func() { done(attempt.skipped) }()
	defer attempt.runCleanup(normalPanic)
	f(attempt)
}

func (c *common) settleLog(text string) (handled bool) {
	text = strings.TrimSuffix(text, "\n")
	pc, _, _, _ := runtime.Caller(2)
	method := strings.TrimPrefix(pcToName(pc+1), "testing.(*common).")
	if !strings.HasPrefix(method, "Error") && !strings.HasPrefix(method, "Fatal") {
		c.settle.log(text)
		return !c.settle.echo
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle.errorText = text
	return true
}

func (c *common) settleFail() {
	c.mu.Lock()
	text := c.settle.errorText
	c.settle.errorText, c.failed = "", true
	c.mu.Unlock()
	c.settle.fail(text)
}

func (c *common) settleHelper() (handled bool) {
	c.settle.helper()
	return !c.settle.echo
}

func (a *settleAttempt) Write(p []byte) (int, error) {
	a.log(strings.TrimSuffix(string(p), "\n"))
	return len(p), nil
}
