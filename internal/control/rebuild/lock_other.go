//go:build !unix || aix || solaris

package main

import "os"

// tryLock locks nothing on this system, so concurrent first builds duplicate some work.
func tryLock(*os.File) bool { return true }
