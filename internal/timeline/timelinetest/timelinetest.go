// Package timelinetest makes reports of any size, for the tests and benchmarks of
// what shows them.
package timelinetest

import (
	"fmt"
	"runtime"
	"time"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
)

// Report returns a report with the given number of events: orders pass from an api through a relay
// to three workers, with some faults and crashes on the way.
func Report(events int) report.Report {
	r := report.Report{Test: "TestOrders", Failure: &record.Failure{Kind: record.Invariant, Name: `invariant: "no order is lost"`, Message: "an order is lost"}}
	_, file, line, _ := runtime.Caller(0)
	location := report.Location{File: file, Line: line, Code: "_, file, line, _ := runtime.Caller(0)"}
	add := func(kind record.EventKind, process, on, text string, causes ...int) int {
		n := len(r.Events) + 1
		r.Events = append(r.Events, report.Event{
			Number: n, Kind: kind, Step: len(r.Steps), Time: time.Duration(len(r.Steps)) * time.Second, Location: location,
			Task: record.TaskID{Name: process, Step: len(r.Steps)}, Process: process, On: on, Text: text, Causes: causes, Write: causes == nil,
		})
		return n
	}
	step := func(name, target string) {
		r.Steps = append(r.Steps, history.Step{ID: len(r.Steps) + 1, Name: name, Target: target})
		add(record.StepEvent, "test", "", name)
	}
	for id := 1; len(r.Events) < events; id++ {
		worker := fmt.Sprint("worker", id%3+1)
		step("order", "")
		row := add(record.OperationEvent, "api", "db", fmt.Sprintf("append outbox row %d", id))
		add(record.OperationEvent, "relay", "db", fmt.Sprintf("select outbox rows -> [%d]", id), row)
		message := add(record.OperationEvent, "relay", "orders", fmt.Sprintf("publish message %d", id))
		add(record.OperationEvent, worker, "orders", fmt.Sprintf("deliver message %d", id), message)
		if id%100 == 2 {
			add(record.FaultEvent, worker, "orders", "FAULT ack lost")
			add(record.PauseEvent, worker, "", "PAUSED before orders: ack")
			step(history.Crash, worker)
			add(record.OperationEvent, "relay", "db", fmt.Sprintf("mark row %d sent", id))
			step(history.Restart, worker)
			add(record.OperationEvent, worker, "orders", fmt.Sprintf("deliver message %d again", id), message)
		}
		add(record.LogEvent, worker, record.Logger, fmt.Sprintf("INFO shipped order=%d", id))
	}
	r.Events = r.Events[:events-1]
	add(record.FailureEvent, "test", "", "")
	return r
}
