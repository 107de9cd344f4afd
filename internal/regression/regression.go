// Package regression prints a history as a Go test.
//
// The printed test calls the test function that found the history, through
// sim.Regression. So it needs no name for the scenario, and has that test's options.
package regression

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/format"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
)

// A printer writes the calls on a sim.Script.
type printer struct {
	bytes.Buffer
	origin           Origin
	imports          map[string]string // This maps each imported path to its name in the file.
	deviationsByStep map[int][]record.Deviation
}

// Print returns a Go file with the test function name, to go beside the origin.
func Print(h history.History, origin Origin, name string) ([]byte, error) {
	h = h.Renumber()
	p := printer{origin: origin, imports: map[string]string{}, deviationsByStep: map[int][]record.Deviation{}}
	for _, d := range h.Deviations {
		p.deviationsByStep[d.Step] = append(p.deviationsByStep[d.Step], d)
	}
	if suffix := strings.TrimPrefix(h.Test, origin.Func); suffix != "" {
		p.printf("h.Search(%q)\n", suffix)
	}
	if h.Level == record.Full {
		p.printf("h.FullControl(%d)\n", h.Seed)
	}
	p.printDeviations(history.Setup)
	for _, step := range h.Steps {
		p.printStep(step)
		p.printDeviations(step.ID)
	}
	if len(p.deviationsByStep[history.End]) > 0 {
		p.printf("h.End()\n")
		p.printDeviations(history.End)
	}

	testing, sim := p.importPackage("testing"), p.importPackage(simPath)
	var file bytes.Buffer
	if origin.Constraint != "" {
		fmt.Fprintf(&file, "//go:build %s\n\n", origin.Constraint)
	}
	fmt.Fprintf(&file, "package %s\n\nimport (\n", origin.Package)
	for importPath := range p.imports { // format.Source sorts them.
		if importPath != simPath {
			file.WriteString(p.formatImport(importPath))
		}
	}
	fmt.Fprintf(&file, "\n%s)\n\n%s", p.formatImport(simPath), formatComment(name, h.Failure))
	fmt.Fprintf(&file, "func %s(t *%s.T) {\n%s.Regression(t, %s, func(h *%[3]s.Script) {\n%[5]s})\n}\n", name, testing, sim, origin.Func, &p.Buffer)
	return format.Source(file.Bytes())
}

const simPath = "github.com/settlesim/settle/sim"

// importPackage adds an import, and returns a name for it that the package does not declare.
func (p *printer) importPackage(importPath string) string {
	p.imports[importPath] = p.origin.findUnusedName(path.Base(importPath))
	return p.imports[importPath]
}

func (p *printer) formatImport(importPath string) string {
	if name := p.imports[importPath]; name != path.Base(importPath) {
		return fmt.Sprintf("%s %q\n", name, importPath)
	}
	return fmt.Sprintf("%q\n", importPath)
}

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(&p.Buffer, format, args...) }

// formatComment quotes the start of the failure.
func formatComment(name string, f record.Failure) string {
	const maxLines, maxWidth = 4, 100
	title := string(f.Kind)
	if f.Kind == record.Invariant {
		title = f.Name
	}
	quote := strings.FieldsFunc(title+"\n"+f.Message, func(r rune) bool { return r == '\n' })
	if len(quote) == 0 {
		return ""
	}
	text := "// " + name + " replays a history that failed:\n//\n"
	for _, line := range quote[:min(len(quote), maxLines)] {
		line = strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) {
				return ' '
			}
			return r
		}, line)
		text += fmt.Sprintf("//\t%.*s\n", maxWidth, strings.TrimSpace(line))
	}
	return text
}

func (p *printer) printStep(s history.Step) {
	method := map[string]string{
		history.RunWorker: "RunWorker", history.Deliver: "Deliver",
		history.Crash: "Crash", history.Stop: "Stop", history.Restart: "Restart",
	}[s.Name]
	command, isCommand := s.CommandName()
	switch hasNoArgs := len(s.Args) == 0; {
	case s.By > 0:
		p.printf("h.Advance(%s)", p.formatDuration(s.By))
	case s.Name == history.Resume && s.Target == "":
		p.printf("h.Resume(%q)", history.FormatTask(s.Task))
	case hasNoArgs && s.Name == history.Drain && s.Target == "":
		p.printf("h.Drain()")
	case isCommand:
		p.printf("h.Command(%q)", command)
	case hasNoArgs && method != "":
		p.printf("h.%s(%q)", method, s.Target)
	default:
		p.printf("h.Take(%q, %q)", s.Name, s.Target)
	}
	for _, a := range s.Args {
		switch {
		case a.Repeated:
		case a.Ref != nil:
			p.printf(".From(%q, %d, %d)", a.Label, a.Ref.Step, a.Ref.N)
		case a.JSON != nil:
			p.printf(".Arg(%q, %s)", a.Label, p.formatValue(a.JSON))
		default:
			p.printf(".Seeded(%q, %d, %q)", a.Label, a.Seed, a.Printed)
		}
	}
	p.printf(" // %d\n", s.ID)
}

// constant matches the JSON that means the same as a constant in Go, on any machine.
var constant = regexp.MustCompile(`^(true|false|0|-?[1-9]\d{0,8})$`)

// formatValue returns an expression that is encoded as data is.
func (p *printer) formatValue(data []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, data) // The history's decoder has validated it.
	var text string
	switch source := compact.String(); {
	case constant.MatchString(source):
		return source
	case source[0] == '"' && json.Unmarshal(data, &text) == nil:
		return strconv.Quote(text)
	case strconv.CanBackquote(source):
		return p.importPackage("encoding/json") + ".RawMessage(`" + source + "`)"
	default:
		return p.importPackage("encoding/json") + ".RawMessage(" + strconv.Quote(source) + ")"
	}
}

func (p *printer) printDeviations(step int) {
	for _, d := range p.deviationsByStep[step] {
		at := fmt.Sprintf("%s.At{Task: %q", p.importPackage(simPath), history.FormatTask(d.Task))
		if d.Op.On != "" {
			at += fmt.Sprintf(", On: %q", d.Op.On)
		}
		if at += fmt.Sprintf(", Op: %q", d.Op.Name); d.Occurrence > 1 {
			at += fmt.Sprintf(", Nth: %d", d.Occurrence)
		}
		switch at += "}"; {
		case d.Kind == record.Pause:
			p.printf("h.Pause(%s)\n", at)
		case d.Kind == record.Switch:
			p.printf("h.Switch(%s, %q)\n", at, history.FormatTask(d.To))
		case d.Kind == record.Stall:
			p.printf("h.Stall(%s, %s)\n", at, p.formatDuration(time.Duration(d.Value)))
		case d.Value > 1:
			p.printf("h.FaultOption(%s, %d)\n", at, d.Value)
		default:
			p.printf("h.Fault(%s)\n", at)
		}
	}
}

// formatDuration returns d in the largest unit that divides it.
func (p *printer) formatDuration(d time.Duration) string {
	timePackage := p.importPackage("time")
	units := []time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond, time.Microsecond}
	for i, name := range []string{"Hour", "Minute", "Second", "Millisecond", "Microsecond"} {
		if d%units[i] == 0 {
			return fmt.Sprintf("%d*%s.%s", d/units[i], timePackage, name)
		}
	}
	return fmt.Sprintf("%d*%s.Nanosecond", d, timePackage)
}
