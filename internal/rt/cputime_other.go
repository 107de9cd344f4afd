//go:build !unix && !windows

package rt

import "time"

// getCPUTime substitutes elapsed time in nanoseconds, since this system does not report CPU time.
func getCPUTime() int64 { return time.Now().UnixNano() }
