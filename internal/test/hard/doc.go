// Package hard holds schedules that are hard to find, and measures how each
// strategy does on them. Its programs are plain Go, so it needs settle test.
package hard
