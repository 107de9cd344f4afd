package record

import (
	"strconv"

	"github.com/settlesim/settle/internal/site"
)

// The names of a run's first task and of its process.
const (
	MainTask    = "main"
	RootProcess = "test"
)

// A TaskID names a task in a way that survives changes to other steps.
type TaskID struct {
	Name     string
	Step     int // Step is the step during which the task started.
	Instance int // Instance counts the tasks of that name that had started during that step.
}

// String returns the name, followed by "#2" for its second instance, and so on.
func (id TaskID) String() string {
	if id.Instance == 0 {
		return id.Name
	}
	return id.Name + "#" + strconv.Itoa(id.Instance+1)
}

// A Task is a task together with the name of its process. The zero value stands for a
// goroutine that is not a task.
type Task struct {
	TaskID
	Process string
}

// String returns "relay#2 (process api)". It omits the root process.
func (t Task) String() string {
	if t.Process == "" || t.Process == RootProcess {
		return t.TaskID.String()
	}
	return t.TaskID.String() + " (process " + t.Process + ")"
}

// A Wait says where a task is suspended or blocked, and what it waits for.
type Wait struct {
	Task    Task
	Reason  string // Reason is a state as in a stack dump, or the operation of a fake.
	Frames  []site.Site
	Holders []Task // Holders hold the lock that the task waits for, if the backend knows them.
	InFake  bool   // InFake means that the task is inside a call on a fake.
	Asleep  bool   // Asleep means that the passing of time alone ends the wait.
}
