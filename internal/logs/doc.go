// Package logs records what a program logs during a run in the trace of that run.
//
// The default loggers of log and log/slog are shared by all the tests of a binary.
// [Redirect] installs a router in front of them, which finds the caller's run: under
// full control the runtime holds it, and otherwise the number of the caller's synctest
// bubble identifies it. A line that belongs to no run reaches the original logger unchanged.
//
// A line is formatted in every run, though only a traced one keeps it: a String or
// LogValue method may take a lock, and all runs of a history must take the same ones.
package logs
