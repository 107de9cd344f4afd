package history

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/settlesim/settle/internal/record"
)

// Version is the version of the format that Encode writes.
const Version = 1

// Decode reads a file of up to MaxSize bytes, with up to MaxEntries steps, arguments and
// deviations in all. Together these keep its memory use under 1 GB.
const (
	MaxSize    = 256 << 20
	MaxEntries = 1_000_000
)

type fileJSON struct {
	Version int             `json:"version"`
	Escaped bool            `json:"escaped,omitempty"`
	Test    string          `json:"test"`
	Level   record.Level    `json:"level"`
	Seed    uint64          `json:"seed"`
	Failure failureJSON     `json:"failure"`
	Setup   []deviationJSON `json:"setup,omitempty"`
	Steps   []stepJSON      `json:"steps"`
	End     []deviationJSON `json:"end,omitempty"`
}

// A failureJSON says what a history was saved for. It is only for its readers.
type failureJSON struct {
	Kind    record.FailureKind `json:"kind"`
	Name    string             `json:"name,omitempty"`
	Message string             `json:"message,omitempty"`
}

type stepJSON struct {
	ID         int                        `json:"id,omitempty"`
	Name       string                     `json:"step"`
	Target     string                     `json:"target,omitempty"`
	By         string                     `json:"by,omitempty"`
	Task       taskName                   `json:"task,omitzero"`
	Args       map[string]json.RawMessage `json:"args,omitempty"`
	Seeded     map[string]seededJSON      `json:"seeded,omitempty"`
	Refs       map[string]Ref             `json:"refs,omitempty"`
	Deviations []deviationJSON            `json:"departures,omitempty"`
}

type seededJSON struct {
	Seed    uint64 `json:"seed"`
	Printed string `json:"printed,omitempty"`
}

type deviationJSON struct {
	Kind       record.DeviationKind `json:"kind"`
	Task       taskName             `json:"task"`
	On         string               `json:"on,omitempty"`
	Op         string               `json:"op"`
	Occurrence int                  `json:"occurrence"`
	To         taskName             `json:"to,omitzero"`
	Option     int64                `json:"option,omitempty"`
	For        string               `json:"for,omitempty"`
}

// taskName is written "name@step", with "#2" after it for the second instance.
type taskName record.TaskID

var taskSuffixPattern = regexp.MustCompile(`^(end|\d{1,9})(?:#([1-9]\d{0,8}))?$`)

// FormatTask returns a task's name as a file has it.
func FormatTask(t record.TaskID) string {
	text := t.Name + "@" + strconv.Itoa(t.Step)
	if t.Step == End {
		text = t.Name + "@end"
	}
	return record.TaskID{Name: text, Instance: t.Instance}.String()
}

// ParseTask is the inverse of [FormatTask].
func ParseTask(text string) (record.TaskID, error) {
	name, suffix, found := strings.CutLast(text, "@")
	m := taskSuffixPattern.FindStringSubmatch(suffix)
	if !found || m == nil {
		return record.TaskID{}, fmt.Errorf("task %.100q is not of the form name@step, such as \"relay@3\"", text)
	}
	t := record.TaskID{Name: name, Step: End}
	if step, err := strconv.Atoi(m[1]); err == nil {
		t.Step = step
	}
	if instance, err := strconv.Atoi(m[2]); err == nil {
		t.Instance = instance - 1
	}
	return t, nil
}

func (t taskName) MarshalText() ([]byte, error) { return []byte(FormatTask(record.TaskID(t))), nil }

func (t *taskName) UnmarshalText(text []byte) error {
	id, err := ParseTask(string(text))
	*t = taskName(id)
	return err
}
