// Package exhibit holds what the zoo asserts of every bug, and measures its row of
// the table in docs/zoo.md.
//
// By default a test searches a few seeds, and logs the first report. Three
// environment variables change that:
//
//	SETTLE_SOAK=1  search 20 seeds, and give the fixed twin 10,000 runs
//	ZOO=table      search 20 seeds, time the baseline, and print the bug's row
//	ZOO=check      give the faulty program to sim.Check, which fails the test
//
// The last is how a user meets the bug: it saves the history, and obeys the -sim
// flags. Asking for a replay implies it.
package exhibit
