// Package bench holds the benchmarks of docs/performance.md. Each times a baseline
// in the same run, and reports its ratio to that as a metric.
package bench
