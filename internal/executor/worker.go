package executor

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/gob"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/settlesim/settle/internal/record"
)

// A Spawner starts the worker processes of one search. As an [Executor], it makes each run in a
// process of its own.
type Spawner struct {
	Check     CheckID
	Options   Options
	Directory string // Directory is the one in which the test binary started.
	// StartTimeout bounds the time in which a process must reach the search. It may be waiting
	// for something that this process holds.
	StartTimeout time.Duration
	// PrivateTempDir gives each process a temporary directory of its own, which Close removes.
	PrivateTempDir bool
}

// Run implements [Executor].
func (s *Spawner) Run(spec RunSpec) Result {
	w := s.Start()
	defer w.Close()
	return w.Run(spec)
}

// Start starts a worker process, which first makes the runs of warmUp. They give it the site profile
// and the caches of this process. If it cannot start, every run fails. The caller must Close the worker.
func (s *Spawner) Start(warmUp ...RunSpec) *Worker {
	w := &Worker{options: s.Options, warmUp: warmUp, replies: make(chan reply, MaxPendingBatches)}
	if err := w.startProcess(s); err != nil {
		w.encoder = gob.NewEncoder(io.Discard)
		w.crash = record.Failure{Kind: record.WorkerDied, Message: fmt.Sprintf("cannot start a worker process: %v", err)}
		close(w.replies)
	}
	return w
}

// MaxPendingBatches is the number of batches that may be sent to a worker before one is received.
// It is more than one, so that the worker never waits for its next batch.
const MaxPendingBatches = 3

// A Worker makes runs in another process of the test binary.
type Worker struct {
	options       Options
	warmUp        []RunSpec // It is sent with the first request.
	command       *exec.Cmd
	tempDirectory string
	input         io.Closer
	encoder       *gob.Encoder
	replies       chan reply     // It is closed when the process has ended.
	crash         record.Failure // It says how the process ended, once replies is closed.
}

func (w *Worker) startProcess(s *Spawner) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	arguments := slices.Concat([]string{"-test.run=" + s.Check.FormatRunPattern()}, ListTestFlags("test.short", "test.gocoverdir"), flag.Args())
	command := exec.Command(executable, arguments...)
	command.Dir = s.Directory
	// By default a binary with the race detector sleeps for a second when it exits.
	command.Env = append(os.Environ(), WorkerVariable+"="+s.Check.String(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	if s.PrivateTempDir {
		if w.tempDirectory, err = os.MkdirTemp("", "settle"); err != nil {
			return err
		}
		command.Env = append(command.Env, "TMPDIR="+w.tempDirectory, "TMP="+w.tempDirectory) // Windows reads the second.
	}
	input, err := command.StdinPipe()
	if err != nil {
		return err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		return err
	}
	w.command, w.input, w.encoder = command, input, gob.NewEncoder(input)
	go w.readReplies(output, s.StartTimeout)
	return nil
}

// Run implements [Executor].
func (w *Worker) Run(spec RunSpec) Result {
	w.send(request{Run: &spec})
	if rep, ok := <-w.replies; ok {
		return *rep.Result
	}
	return w.newCrashResult()
}

// SendBatch asks for a batch without waiting for it.
func (w *Worker) SendBatch(spec BatchSpec) { w.send(request{Batch: &spec}) }

// ReceiveBatch returns the oldest batch that was asked for. If the process has died, only the
// batch's Failed is set.
func (w *Worker) ReceiveBatch() Batch {
	if rep, ok := <-w.replies; ok {
		return rep.Batch
	}
	return Batch{Failed: new(w.newCrashResult())}
}

func (w *Worker) send(req request) {
	req.Options, req.WarmUp, w.warmUp = w.options, w.warmUp, nil
	if err := w.encoder.Encode(req); err != nil {
		w.CloseInput() // The process then ends, if it has not yet, and the receiver reports that.
	}
}

func (w *Worker) newCrashResult() Result { return Result{Failure: new(w.crash), Crashed: true} }

// CloseInput tells the process to exit after its pending requests, without waiting for it.
func (w *Worker) CloseInput() {
	if w.input != nil {
		_ = w.input.Close() // It fails only if the pipe is closed already.
	}
}

func (w *Worker) kill() { _ = w.command.Process.Kill() }

// exitTimeout bounds the time that a worker process gets for the rest of its TestMain.
const exitTimeout = 20 * time.Second

// Close returns when the process has ended.
func (w *Worker) Close() {
	w.CloseInput()
	defer time.AfterFunc(exitTimeout, w.kill).Stop()
	for range w.replies {
		continue
	}
	_ = os.RemoveAll(w.tempDirectory) // It does nothing for an empty path.
}

// maxOutputSize bounds how much of what a worker prints between two replies is kept.
const maxOutputSize = 1 << 20

func (w *Worker) readReplies(output io.Reader, startTimeout time.Duration) {
	defer close(w.replies)
	startTimer, isReady := time.AfterFunc(startTimeout, w.kill), false
	var printed []byte
	var message bytes.Buffer
	reader, decoder := bufio.NewReader(output), gob.NewDecoder(&message)
	for ended := false; !ended; {
		line, err := reader.ReadBytes('\n')
		ended = err != nil
		if before, found := bytes.CutSuffix(line, []byte(readyLine)); found {
			line, isReady = before, startTimer.Stop()
		}
		text, encoded, isReply := bytes.Cut(line, []byte(replyPrefix))
		if printed = append(printed, text...); len(printed) > 2*maxOutputSize {
			printed = printed[len(printed)-maxOutputSize:]
		}
		if !isReply {
			continue
		}
		var rep reply
		_, _ = message.ReadFrom(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded))) // Decode reports a truncated message.
		if err := decoder.Decode(&rep); err != nil {
			printed = fmt.Appendf(printed, "settle: cannot decode the reply of the worker process: %v\n", err)
			w.CloseInput()
			continue
		}
		if result := cmp.Or(rep.Result, rep.Batch.Failed); result != nil && result.Failure != nil && result.Failure.Kind == record.Race {
			result.Failure.Message = "the race detector reported a data race in a worker process:\n" + extractDiagnostic(printed)
		}
		w.replies <- rep
		printed = printed[:0]
	}
	_ = w.command.Wait() // ProcessState describes the exit, even if its status is 0.
	if timedOut := !startTimer.Stop(); timedOut && !isReady {
		printed = fmt.Appendf(printed, "settle: the process did not reach the search within %v\n", startTimeout.Round(time.Second))
	}
	diagnostic := extractDiagnostic(printed)
	w.crash = record.Failure{Kind: record.WorkerDied, Message: fmt.Sprintf("%s\n%s", w.command.ProcessState, diagnostic)}
	if strings.HasPrefix(diagnostic, "panic: ") {
		w.crash.Kind = record.Panic
	}
}

// extractDiagnostic returns the part of a worker's output that says why it failed.
func extractDiagnostic(output []byte) string {
	const maxLineCount = 40
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	start := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || line == "WARNING: DATA RACE"
	})
	if start < 0 {
		start = max(len(lines)-maxLineCount, 0)
	}
	return strings.Join(lines[start:min(start+maxLineCount, len(lines))], "\n")
}
