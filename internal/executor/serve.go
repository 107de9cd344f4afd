package executor

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
)

// WorkerVariable is the environment variable that makes a worker process of the test binary. The
// process runs the test up to the search that the variable names, and there calls [Local.Serve].
const WorkerVariable = "SETTLE_WORKER"

// These distinguish the lines of the protocol from whatever else a worker process prints.
const (
	readyLine   = "\x00settle is ready\n"
	replyPrefix = "\x00settle:"
)

// A request asks for one run or for one batch, after the runs of WarmUp, whose results it does not need.
type request struct {
	Options Options
	WarmUp  []RunSpec
	Run     *RunSpec
	Batch   *BatchSpec
}

type reply struct {
	Result *Result
	Batch  Batch
}

// Serve answers the requests of a [Worker] until input ends, as it does when the parent process dies.
func (l *Local) Serve(input io.Reader, output io.Writer) error {
	if _, err := io.WriteString(output, readyLine); err != nil {
		return fmt.Errorf("cannot write to the parent process: %w", err)
	}
	var message bytes.Buffer
	decoder, encoder := gob.NewDecoder(input), gob.NewEncoder(&message)
	for {
		var req request
		if err := decoder.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot decode a request: %w", err)
		}
		if req.Options != l.options {
			l.setOptions(req.Options)
		}
		for _, spec := range req.WarmUp {
			l.Run(spec)
		}
		var rep reply
		if req.Run != nil {
			rep.Result = new(l.Run(*req.Run))
		} else {
			rep.Batch = RunBatch(l, *req.Batch)
		}
		message.Reset()
		if err := encoder.Encode(rep); err != nil {
			return fmt.Errorf("cannot encode a reply: %w", err)
		}
		if _, err := fmt.Fprintf(output, "%s%s\n", replyPrefix, base64.StdEncoding.EncodeToString(message.Bytes())); err != nil {
			return fmt.Errorf("cannot write a reply: %w", err)
		}
	}
}
