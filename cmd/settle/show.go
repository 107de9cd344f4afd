package main

import (
	"errors"
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"github.com/settlesim/settle/internal/regression"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/timeline"
)

// oneRun returns the run that is the request's one argument.
func (r *request) oneRun(args []string) (report.Report, error) {
	if err := r.parse(args, 1); err != nil {
		return report.Report{}, err
	}
	return r.run(r.words[0])
}

func show(args []string) error {
	run, err := newRequest("show").oneRun(args)
	if err == nil {
		_, err = os.Stdout.WriteString(run.FormatFull())
	}
	return err
}

func trace(args []string) error {
	run, err := newRequest("trace").oneRun(args)
	if err == nil {
		_, err = os.Stdout.Write(report.Encode(run))
	}
	return err
}

func drawTimeline(args []string) error {
	r := newRequest("timeline")
	out := r.flags.String("o", "", "")
	run, err := r.oneRun(args)
	if err != nil {
		return err
	}
	if name := filepath.Base(r.words[0]); *out == "" {
		*out = strings.TrimSuffix(name, filepath.Ext(name)) + ".html"
	}
	if err := os.WriteFile(*out, timeline.RenderPage(run), 0o666); err != nil {
		return err
	}
	_, err = fmt.Println(*out)
	return err
}

func diff(args []string) (err error) {
	r := newRequest("diff")
	if err := r.parse(args, 2); err != nil {
		return err
	}
	var runs [2]report.Report
	for i := range runs {
		if runs[i], err = r.run(r.words[i]); err != nil {
			return err
		}
	}
	text, differ := report.Compare(runs[0], runs[1], r.words[0], r.words[1])
	if _, err = os.Stdout.WriteString(text); err == nil && differ {
		err = errors.New("the runs differ")
	}
	return err
}

func regress(args []string) error {
	r := newRequest("regress")
	name := r.flags.String("name", "", "")
	if err := r.parse(args, 1); err != nil {
		return err
	}
	s, err := r.open(r.words[0])
	if err != nil {
		return err
	}
	origin, err := regression.FindOrigin(s.dir, s.Test)
	switch {
	case err != nil:
		return err
	case *name == "":
		*name = origin.FreeName()
	case !token.IsIdentifier(*name) || !strings.HasPrefix(*name, "Test") || *name == origin.Func:
		return fmt.Errorf("-name=%s: want the name of a new test function, such as TestLostEvent", *name)
	}
	source, err := regression.Print(s.History, origin, *name)
	if err == nil {
		_, err = os.Stdout.Write(source)
	}
	return err
}
