// Package triage turns a failed run into a report and a saved history, and replays saved histories.
//
// [Triage.Process] has five stages:
//
//  1. Confirm: replay the run several times. A failure that does not repeat, or that a run which
//     passed now has too, is reported as nondeterminism.
//  2. Shrink: minimize the history under the smallest budget that reproduces the failure.
//  3. Verify: replay the encoded history until its failure is not provisional.
//  4. Ablate: remove each deviation, crash and stop, to find those that the failure requires.
//  5. Save: write the history into the [Store].
package triage
