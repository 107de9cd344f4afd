package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/history"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/triage"
)

// A request is the command line of a command that works on saved histories.
type request struct {
	flags  *flag.FlagSet
	dir    string   // of the package, if the user has named it
	words  []string // the arguments
	goArgs []string // what follows "--"
}

func newRequest(command string) *request {
	r := &request{flags: flag.NewFlagSet(command, flag.ContinueOnError)}
	r.flags.SetOutput(io.Discard)
	r.flags.StringVar(&r.dir, "C", "", "")
	return r
}

// parse takes flags before, between and after that many arguments.
func (r *request) parse(args []string, arguments int) error {
	if i := slices.Index(args, "--"); i >= 0 {
		args, r.goArgs = args[:i], args[i+1:]
	}
	err := r.flags.Parse(args)
	for ; err == nil && r.flags.NArg() > 0; err = r.flags.Parse(r.flags.Args()[1:]) {
		r.words = append(r.words, r.flags.Arg(0))
	}
	if err == nil && len(r.words) != arguments {
		err = fmt.Errorf("%s takes %s", r.flags.Name(), report.FormatCount(arguments, "argument"))
	}
	if err != nil {
		all := commands()
		c := all[slices.IndexFunc(all, func(c command) bool { return c.name == r.flags.Name() })]
		return fmt.Errorf("%w\nusage: settle %s [-C package directory] %s [-- go test flags]", err, c.name, c.args)
	}
	return nil
}

// A saved is a history file, and the package of its test.
type saved struct {
	history.History
	path, dir string // absolute
	goArgs    []string
}

// open reads a history. Its package is the one whose testdata it is in, or else the
// working directory.
func (r *request) open(path string) (s saved, err error) {
	if s.History, err = triage.LoadHistory(path); err != nil {
		return s, err
	}
	if s.path, err = filepath.Abs(path); err != nil {
		return s, err
	}
	home := ""
	if before, _, found := strings.CutLast(s.path, filepath.FromSlash("/testdata/sim/")); found {
		home = before
	}
	s.goArgs = r.goArgs
	s.dir, err = filepath.Abs(cmp.Or(r.dir, home, "."))
	return s, err
}

var searchNumber = regexp.MustCompile(`~\d+$`)

// runPattern selects the history's test.
func (s saved) runPattern() string {
	if s.Test == "" {
		return ""
	}
	return executor.CheckID{Test: searchNumber.ReplaceAllString(s.Test, "")}.FormatRunPattern()
}

// runTest runs the subcommand test of program, which is go or settle, on the package.
func (s saved) runTest(program, scratch string, before, after []string) (output []byte, err error) {
	cmd := exec.Command(program, slices.Concat([]string{"test", "-C", s.dir, "-vet=off"}, before, []string{"."}, s.goArgs, after)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch, "SIM_OUT=", "SIM_BREAK=")
	return cmd.CombinedOutput()
}

// replay runs the history once, on the code as it is now.
func (s saved) replay() (r report.Report, err error) {
	self, err := os.Executable()
	if err != nil {
		return r, err
	}
	programs := []string{"go"}
	if s.Level == record.Full {
		programs = append(programs, self) // A history of synctest.Test replays only under settle test.
	}
	err = withScratch(func(scratch string) error {
		trace, reason := filepath.Join(scratch, "trace"), ""
		for _, program := range programs {
			output, testErr := s.runTest(program, scratch, []string{"-run=" + s.runPattern()}, []string{"-sim.replay=" + s.path, "-sim.trace=" + trace})
			if data, err := os.ReadFile(trace); err == nil {
				r, err = report.Decode(data)
				return err
			}
			reason = cmp.Or(strings.TrimSpace(string(output)), fmt.Sprint(testErr))
		}
		return fmt.Errorf("the test %s in %s did not replay the history (if it is in another package, name that with -C):\n%s", s.Test, s.dir, reason)
	})
	return r, err
}

// run returns the run in a trace file, or that of a history file.
func (r *request) run(path string) (report.Report, error) {
	if data, err := os.ReadFile(path); err == nil {
		if run, err := report.Decode(data); !errors.Is(err, report.ErrNoTrace) {
			return run, err
		}
	}
	s, err := r.open(path)
	if err != nil {
		return report.Report{}, err
	}
	return s.replay()
}

func withScratch(f func(dir string) error) error {
	dir, err := os.MkdirTemp("", "settle-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return f(dir)
}
