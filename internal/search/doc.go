// Package search makes many runs of a scenario, counts what they did, and hands the first
// failure to package triage.
//
// A random search starts with a warm-up, whose runs give the profiles that all later runs use.
// Every shard and every worker process makes the whole warm-up, and batches are merged in order.
// The result therefore depends on the seed and the number of runs, and not on the number of workers.
package search
