package rt

import "testing"

// TakeOverSynctest has synctest.Test ask explore first, and make its own bubble
// only if that returns false. It does nothing on a stock runtime. Call it from init.
func TakeOverSynctest(explore func(t *testing.T, f func(*testing.T)) (handled bool)) {
	type patched interface {
		SettleSetExplorer(func(*testing.T, func(*testing.T)) bool)
	}
	if m, ok := any((*testing.M)(nil)).(patched); ok {
		m.SettleSetExplorer(explore)
	}
}

// patchedT is what the patch adds to testing.T.
type patchedT interface {
	SettleAttempt(f func(*testing.T), echo bool, log, fail func(text string), helper func(), done func(skipped bool))
	SettleAncestors() []any
}

// An Attempt receives what a function does to its *testing.T, in place of the test.
type Attempt struct {
	Echo   bool // The test receives the log too.
	Log    func(text string)
	Fail   func(text string) // The text is what Error or Fatal was given, or "".
	Helper func()
	Done   func(skipped bool) // It is called last, even if the function ends its goroutine.
}

// Run calls f and then its cleanups, with a T that resembles t in all but where it reports.
func (a Attempt) Run(t *testing.T, f func(*testing.T)) {
	any(t).(patchedT).SettleAttempt(f, a.Echo, a.Log, a.Fail, a.Helper, a.Done)
}

// Fingerprint returns a hash of all that f has captured, apart from t and its
// parents. It stops the world meanwhile, unless f has captured nothing.
func Fingerprint(t *testing.T, f func(*testing.T)) uint64 {
	return mustFindPatch().SettleFingerprint(f, any(t).(patchedT).SettleAncestors())
}
