package history

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// Decode reads a history file.
func Decode(data []byte) (History, error) {
	if len(data) > MaxSize {
		return History{}, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return History{}, addLineNumber(data, err)
	}
	switch {
	case head.Version > Version:
		return History{}, fmt.Errorf("it has format version %d, and this Settle reads up to %d; upgrade Settle", head.Version, Version)
	case head.Version < 1:
		return History{}, errors.New(`it has no "version", so it is not a Settle history`)
	}
	counts := countEntries(data)
	if total := counts.steps + counts.args + counts.deviations; total > MaxEntries {
		return History{}, fmt.Errorf("it has %d steps, arguments and deviations, and the limit is %d", total, MaxEntries)
	}
	var d fileDecoder
	d.history.Steps = slices.Grow(d.history.Steps, counts.steps)
	d.history.Deviations = slices.Grow(d.history.Deviations, counts.deviations)
	streaming := jsonv2.JoinUnmarshalers(jsonv2.UnmarshalFromFunc(d.decodeSteps), jsonv2.UnmarshalFromFunc(d.decodeDeviations))
	if err := unmarshalStrict(data, &d.file, jsonv2.WithUnmarshalers(streaming)); err != nil {
		return History{}, addLineNumber(data, err)
	}
	if err := d.finish(); err != nil {
		return History{}, err
	}
	return d.history, nil
}

// unmarshalStrict is json.Unmarshal that refuses unknown fields, so that a typo is not ignored.
func unmarshalStrict[V any](data []byte, v *V, options ...jsonv2.Options) error {
	return jsonv2.Unmarshal(data, v, json.DefaultOptionsV1(), jsonv2.RejectUnknownMembers(true), jsonv2.JoinOptions(options...))
}

func addLineNumber(data []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON in UTF-8: %w", line(syntax.Offset), err)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %q cannot be a %s", line(mistyped.Offset), mistyped.Field, mistyped.Value)
	}
	return err
}

type entryCounts struct{ steps, args, deviations int }

// countEntries counts the entries of a file without decoding them. The file must be valid JSON.
func countEntries(data []byte) (counts entryCounts) {
	// The elements of "steps", "setup" and "end" are at listDepth. The arguments and
	// deviations of a step are at stepMemberDepth.
	const listDepth, stepMemberDepth = 2, 4
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), json.DefaultOptionsV1())
	for inSteps := false; ; {
		depth := decoder.StackDepth()
		container, length := decoder.StackIndex(depth)
		next := decoder.PeekKind()
		var counter *int
		switch {
		case next == ']' || next == '}' || container == '{' && length%2 == 0: // It is not a value.
		case depth == listDepth && inSteps:
			counts.steps++
		case depth == stepMemberDepth && container == '{':
			counter = &counts.args
		case (depth == listDepth || depth == stepMemberDepth) && container == '[':
			counter = &counts.deviations
		}
		if counter != nil {
			*counter++
			if decoder.SkipValue() != nil {
				return counts
			}
			continue
		}
		token, err := decoder.ReadToken()
		if err != nil { // It is the end of data.
			return counts
		}
		if depth == 1 && length%2 == 0 {
			inSteps = strings.EqualFold(token.String(), "steps")
		}
	}
}

// A fileDecoder converts the steps and deviations of a file one at a time, so that their
// JSON forms are never all in memory.
type fileDecoder struct {
	file fileJSON
	// Until finish, a positive Step of a deviation is a position in history.Steps, from 1.
	history  History
	hasSteps bool
	// invalidEntry is the error of the first entry that is well-formed and makes no sense.
	invalidEntry error
}

// decodeElements calls use for each element of an array. It leaves any other value to the default decoder.
func decodeElements[T any](decoder *jsontext.Decoder, use func(*T)) error {
	if decoder.PeekKind() != '[' {
		return errors.ErrUnsupported
	}
	_, err := decoder.ReadToken()
	for element := new(T); err == nil && decoder.PeekKind() != ']'; *element = *new(T) {
		if err = jsonv2.UnmarshalDecode(decoder, element); err == nil {
			use(element)
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (d *fileDecoder) decodeSteps(decoder *jsontext.Decoder, _ *[]stepJSON) error {
	d.hasSteps = decoder.PeekKind() == '['
	return decodeElements(decoder, func(in *stepJSON) {
		step, err := in.toStep()
		d.history.Steps = append(d.history.Steps, step)
		d.recordError(len(d.history.Steps), err)
	})
}

func (d *fileDecoder) decodeDeviations(decoder *jsontext.Decoder, field *[]deviationJSON) error {
	position := len(d.history.Steps) + 1
	switch field {
	case &d.file.Setup:
		position = Setup
	case &d.file.End:
		position = End
	}
	return decodeElements(decoder, func(in *deviationJSON) {
		deviation, err := in.toDeviation(position)
		d.history.Deviations = append(d.history.Deviations, deviation)
		d.recordError(position, err)
	})
}

func (d *fileDecoder) recordError(position int, err error) {
	switch {
	case err == nil || d.invalidEntry != nil:
	case position == Setup:
		d.invalidEntry = fmt.Errorf("setup: %w", err)
	case position == End:
		d.invalidEntry = fmt.Errorf("end: %w", err)
	default:
		d.invalidEntry = fmt.Errorf("step %d: %w", position, err)
	}
}

// finish validates the file, and completes d.history.
func (d *fileDecoder) finish() error {
	f, h := &d.file, &d.history
	switch {
	case f.Level != record.Plain && f.Level != record.Full:
		return fmt.Errorf(`"level" is %q, not %q or %q`, f.Level, record.Plain, record.Full)
	case !d.hasSteps:
		return errors.New(`it has no "steps"`)
	case d.invalidEntry != nil:
		return d.invalidEntry
	}
	h.Test, h.Level, h.Seed = f.Test, f.Level, f.Seed
	h.Failure = record.Failure{Kind: f.Failure.Kind, Name: f.Failure.Name, Message: f.Failure.Message}
	if err := assignIDs(h.Steps); err != nil {
		return err
	}
	for i, deviation := range h.Deviations {
		if deviation.Step > Setup {
			h.Deviations[i].Step = h.Steps[deviation.Step-1].ID
		}
	}
	if f.Escaped {
		return unescapeNames(h)
	}
	return nil
}

// assignIDs numbers the steps that have no id, such as those that the user has added.
func assignIDs(steps []Step) error {
	lastID := 0
	for _, s := range steps {
		lastID = max(lastID, s.ID)
	}
	usedIDs := make(map[int]bool, len(steps))
	for i := range steps {
		s := &steps[i]
		if s.ID == 0 {
			lastID++
			s.ID = lastID
		}
		if s.ID < 0 || usedIDs[s.ID] {
			return fmt.Errorf("step %d: its id %d is negative or used twice", i+1, s.ID)
		}
		usedIDs[s.ID] = true
	}
	return nil
}

func (in stepJSON) toStep() (s Step, err error) {
	s = Step{ID: in.ID, Name: in.Name, Target: in.Target, Task: record.TaskID(in.Task)}
	switch {
	case in.Name == "":
		return s, errors.New(`it has no "step" name`)
	case in.Name == Resume && in.Target == "" && in.Task == taskName{}:
		return s, errors.New(`a resume needs a "task"; a command of that name is {"step": "command", "target": "resume"}`)
	case in.By != "" || in.Name == AdvanceTime && in.Target == "":
		if s.By, err = parseDuration("by", in.By); err != nil {
			return s, err
		}
	}
	s.Args = slices.Grow(s.Args, len(in.Args)+len(in.Seeded)+len(in.Refs))
	for _, label := range slices.Sorted(maps.Keys(in.Args)) {
		s.Args = append(s.Args, Arg{Label: label, JSON: in.Args[label]})
	}
	for _, label := range slices.Sorted(maps.Keys(in.Seeded)) {
		s.Args = append(s.Args, Arg{Label: label, Seed: in.Seeded[label].Seed, Printed: in.Seeded[label].Printed})
	}
	for _, label := range slices.Sorted(maps.Keys(in.Refs)) {
		s.Args = append(s.Args, Arg{Label: label, Ref: new(in.Refs[label])})
	}
	return s, nil
}

func (in deviationJSON) toDeviation(step int) (record.Deviation, error) {
	d := record.Deviation{
		Step: step, Task: record.TaskID(in.Task), Op: record.Op{On: in.On, Name: in.Op},
		Occurrence: in.Occurrence, Kind: in.Kind, To: record.TaskID(in.To),
	}
	switch in.Kind {
	case record.Switch, record.Pause:
	case record.Inject:
		d.Value = max(in.Option, 1)
	case record.Stall:
		duration, err := parseDuration("for", in.For)
		if err != nil {
			return d, err
		}
		d.Value = int64(duration)
	default:
		return d, fmt.Errorf("a deviation has the unknown kind %q", in.Kind)
	}
	if in.Op == "" || in.Occurrence < 1 {
		return d, fmt.Errorf(`a %s needs an "op", and an "occurrence" from 1`, in.Kind)
	}
	return d, nil
}

func parseDuration(key, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is %q, not a positive duration such as \"30s\"", key, text)
	}
	return d, nil
}
