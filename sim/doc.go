// Package sim tests async code by simulation: it generates histories, runs them
// on fake time, checks the system against a model, and turns a failure into a
// short history that replays exactly.
//
// [Check] calls a scenario function once for each run. The function builds the
// system from fakes and production code, and declares commands and checks. When
// it returns, the steps are generated. A function that declares no command,
// worker, consumer or process that may stop is a plain concurrent test: only its
// schedule varies. One that takes its steps by hand, and declares no command,
// gets no others.
//
// # Terms
//
// A run is one execution of the scenario, in a fresh [testing/synctest] bubble. A
// task is a goroutine that the scheduler controls. A process is a named group of
// tasks that stop, crash and restart together. A scheduling point is an operation
// before which a task can be suspended or meet a fault: a call on a fake, a
// synchronization operation, or [Sim.Yield].
//
// A step is a command, or one of: run worker, deliver message, advance time,
// drain, crash, stop, restart, resume. After each step the run settles: tasks run
// until each has finished, blocked or been paused, and no time passes. A paused
// task is resumed by a later step, which is how operations overlap.
//
// A drain stops the faults, resumes and restarts everything, and then runs
// workers, delivers messages and advances time until the system is at rest. Each
// run ends with one.
//
// A history lists the steps of a run with their arguments, and each fault and
// switch that deviates from the default. A failing history is shrunk, saved under
// testdata/sim, and replayed before any new run.
//
// # Checks
//
// [Sim.Invariant] holds before the first step, after each, and as time wakes tasks.
// [Sim.Compare] holds between steps, while no command is in flight. [Sim.AtRest]
// holds after a drain. A check may call production code and fakes; it meets no
// scheduling points or faults, and must not block.
//
// # Limits
//
// All that a run uses must be made inside the scenario function. Fail through
// the [Sim] or the [Step], not through the *testing.T.
//
// Under go test, the test binary is rebuilt with a patched runtime, which gives
// Settle control of every goroutine, select, map order and random number. Where
// that is not possible, it says so and falls back to plain control, under which
// only calls on fakes and yields are scheduling points.
package sim
