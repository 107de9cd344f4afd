package history

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// Encode returns the history as a file holds it.
func Encode(h History) []byte {
	escaped := !hasValidNames(h)
	if escaped {
		h = escapeNames(h)
	}
	byStep := map[int][]deviationJSON{}
	for _, d := range h.Deviations {
		out := deviationJSON{
			Kind: d.Kind, Task: taskName(d.Task), On: d.Op.On, Op: d.Op.Name,
			Occurrence: d.Occurrence, To: taskName(d.To), Option: d.Value,
		}
		if d.Kind == record.Stall {
			out.Option, out.For = 0, time.Duration(d.Value).String()
		}
		byStep[d.Step] = append(byStep[d.Step], out)
	}
	f := fileJSON{
		Version: Version, Escaped: escaped, Test: h.Test, Level: h.Level, Seed: h.Seed, Failure: failureJSON{h.Failure.Kind, h.Failure.Name, h.Failure.Message},
		Setup: byStep[Setup], Steps: []stepJSON{}, End: byStep[End],
	}
	for _, s := range h.Steps {
		out := stepJSON{
			ID: s.ID, Name: s.Name, Target: s.Target, Task: taskName(s.Task), Deviations: byStep[s.ID],
			Args: map[string]json.RawMessage{}, Seeded: map[string]seededJSON{}, Refs: map[string]Ref{},
		}
		if s.By > 0 {
			out.By = s.By.String()
		}
		for _, a := range s.Args {
			switch {
			case a.Repeated:
			case a.Ref != nil:
				out.Refs[a.Label] = *a.Ref
			case a.JSON != nil:
				out.Args[a.Label] = a.JSON
			default:
				out.Seeded[a.Label] = seededJSON{Seed: a.Seed, Printed: a.Printed}
			}
		}
		f.Steps = append(f.Steps, out)
	}
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(f); err != nil {
		panic(err) // Every field is plain data or validated JSON.
	}
	return buf.Bytes()
}
