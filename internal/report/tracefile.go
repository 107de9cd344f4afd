package report

import (
	"encoding/json"
	"errors"
	"fmt"
)

// traceVersion changes with any field of a Report. Trace files are short-lived, so
// Decode reads no older version.
const traceVersion = 2

type traceFile struct {
	Trace int
	Report
	FailureText FailureText
}

// ErrNoTrace is the error of [Decode] for a file of some other kind.
var ErrNoTrace = errors.New("it is not a trace")

// Encode returns the contents of a trace file for r.
func Encode(r Report) []byte {
	f := traceFile{Trace: traceVersion, Report: r, FailureText: r.DescribeFailure()}
	data, err := json.Marshal(f)
	if err != nil {
		panic(err) // Every field is plain data.
	}
	return append(data, '\n')
}

// Decode reads a trace file.
func Decode(data []byte) (Report, error) {
	var f traceFile
	err := json.Unmarshal(data, &f)
	switch {
	case f.Trace == 0:
		return Report{}, ErrNoTrace
	case f.Trace != traceVersion:
		return Report{}, fmt.Errorf("the trace has version %d, and this Settle reads version %d; record it again", f.Trace, traceVersion)
	}
	f.decodedFailure = &f.FailureText
	return f.Report, err
}
