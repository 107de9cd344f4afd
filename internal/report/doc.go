// Package report renders a failure as text. It works on the values of package record,
// and does not depend on how they were found.
//
// The trace of a run is a table. A row is a step, or consecutive events of one task at
// one instant, and each event is a line of its row. [Report.String] aims at one screen:
// it collapses repetitions, and then omits the lines that are furthest from the
// deviations and from both ends. [Report.FormatFull] omits nothing, and numbers the events.
//
// [NewEvents] resolves program counters, so it must be called in the process that made
// the run. Its result, and a whole [Report], can be sent to another process with gob.
package report
