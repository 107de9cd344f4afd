package search

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/settlesim/settle/internal/executor"
	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/report"
	"github.com/settlesim/settle/internal/safefile"
	"github.com/settlesim/settle/internal/timeline"
	"github.com/settlesim/settle/internal/triage"
)

// A ResultFile is the file that -sim.out asks for.
type ResultFile struct {
	Result              string         `json:"result"`
	RunCount            int            `json:"runs"`
	Digest              string         `json:"digest"`
	Failure             *FailureRecord `json:"failure,omitempty"`
	Test                string         `json:"test"`
	Package             string         `json:"package"`
	Level               record.Level   `json:"level"`
	Seed                uint64         `json:"seed"`
	Shard               string         `json:"shard,omitempty"`
	InconclusiveCount   int            `json:"dropped,omitempty"`
	TruncatedDrainCount int            `json:"truncated_drains,omitempty"`
	Interrupted         bool           `json:"cut_short,omitempty"`
	Complete            *bool          `json:"exhaustive,omitempty"`
	External            []string       `json:"not_simulated,omitempty"`
	Seconds             float64        `json:"seconds"`

	Counts map[executor.CounterClass]map[string]int `json:"counts,omitempty"`
}

// A FailureRecord is the failure in a [ResultFile].
type FailureRecord struct {
	Kind           record.FailureKind `json:"kind"`
	RunNumber      int                `json:"run"`
	Steps          []string           `json:"steps"`
	Switches       int                `json:"switches"`
	Faults         int                `json:"faults"`
	ShrinkRunCount int                `json:"shrink_runs"`
	HistoryPath    string             `json:"history"`
	Name           string             `json:"name,omitempty"`
	Message        string             `json:"message"`
}

func (r *Result) newResultFile() ResultFile {
	file := ResultFile{
		Result: "pass", RunCount: r.RunCount, Digest: r.FormatDigest(), Test: r.Name, Package: triage.GetPackagePath(), Level: r.Level,
		Seed: r.Seed, InconclusiveCount: r.InconclusiveCount, TruncatedDrainCount: r.TruncatedDrainCount, Interrupted: r.Interrupted || r.TimeLimited,
		External: r.External, Seconds: r.Elapsed.Seconds(), Counts: map[executor.CounterClass]map[string]int{},
	}
	if file.Package == "." {
		file.Package, _ = os.Getwd()
	}
	if r.Shard.IsPartial() {
		file.Shard = r.Shard.String()
	}
	if r.Enumeration != nil {
		file.Complete = &r.Enumeration.Complete
	}
	for counter, value := range r.Counts {
		if file.Counts[counter.Class] == nil {
			file.Counts[counter.Class] = map[string]int{}
		}
		file.Counts[counter.Class][counter.String()] = value
	}
	if r.Failure != nil {
		file.Result, file.Failure = "fail", newFailureRecord(r.Failure)
	}
	return file
}

func newFailureRecord(f *triage.Failure) *FailureRecord {
	cause := f.Report.Failure
	failure := &FailureRecord{
		Kind: cause.Kind, Name: cause.Name, Message: report.CleanMessage(cause.Message),
		RunNumber: f.RunNumber, Steps: []string{}, ShrinkRunCount: f.ShrinkRunCount,
	}
	if f.Path != "" {
		failure.HistoryPath, _ = filepath.Abs(f.Path)
	}
	if h := f.History; h != nil {
		failure.Switches, failure.Faults = h.Counts().Switches, h.Counts().Faults
		for _, step := range h.Steps {
			failure.Steps = append(failure.Steps, step.Title())
		}
	}
	return failure
}

// write writes the file into the directory, and returns its path. It is named after the test,
// unless another package or shard has used that name.
func (f ResultFile) write(directory string) (string, error) {
	data, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return "", err
	}
	data = append(data, '\n')
	base := filepath.Join(directory, safefile.EscapeName(f.Test))
	path := base + ".json"
	if safefile.Create(path, data) == nil {
		return path, nil
	}
	existing, err := os.ReadFile(path)
	var other ResultFile
	if !errors.Is(err, fs.ErrNotExist) && (json.Unmarshal(existing, &other) != nil || other.Package != f.Package || other.Shard != f.Shard) {
		path = base + "." + safefile.HashName([]byte(f.Package+" "+f.Shard)) + ".json"
	}
	return path, safefile.Replace(path, data)
}

// WriteFiles writes the result file and the timeline of a failure into the directory, unless that
// is empty. If the report is truncated, it writes the full report there too, or else into a
// temporary file. It adds the paths to the report.
func (r *Result) WriteFiles(directory string) error {
	truncated := r.Failure != nil && r.Failure.Report.IsTruncated()
	if directory == "" {
		if truncated && r.Failure.Report.FullReportPath == "" {
			r.writeTemporaryReport()
		}
		return nil
	}
	path, err := r.newResultFile().write(directory)
	if err == nil {
		path, err = filepath.Abs(strings.TrimSuffix(path, ".json"))
	}
	if err != nil {
		return err
	}
	timelinePath, fullReportPath := path+".html", path+".txt"
	_, _ = os.Remove(timelinePath), os.Remove(fullReportPath) // They exist only after an earlier failure.
	if r.Failure == nil {
		return nil
	}
	failureReport := &r.Failure.Report
	failureReport.Test, failureReport.TimelinePath, failureReport.FullReportPath = r.Name, "", ""
	if err := safefile.Replace(timelinePath, timeline.RenderPage(*failureReport)); err != nil {
		return err
	}
	if failureReport.TimelinePath = timelinePath; truncated {
		if err := safefile.Replace(fullReportPath, []byte(failureReport.FormatFull())); err != nil {
			return err
		}
		failureReport.FullReportPath = fullReportPath
	}
	return nil
}

func (r *Result) writeTemporaryReport() {
	file, err := os.CreateTemp("", "settle-"+safefile.EscapeName(r.Name)+"-*.txt")
	if err == nil {
		_, err = file.WriteString(r.Failure.Report.FormatFull())
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		r.Failure.AddNote(fmt.Sprintf("The full report could not be written: %v", err))
		return
	}
	r.Failure.Report.FullReportPath = file.Name()
}
