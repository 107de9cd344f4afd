//go:build !linux && !darwin

package socket

import "time"

const truncatedFlag = 0

func openPair() (*descriptor, error)            { return nil, errNoDescriptors }
func openUnbound(int, int) (*descriptor, error) { return nil, errNoDescriptors }
func createSocketFile(string) error             { return errNoDescriptors }

// isReadable cannot tell, so the oldest read goes first.
func isReadable(uintptr) bool { return true }

// No descriptor is ever opened or unreadable, so these are never called.

func closeDescriptor(int)             {}
func readDescriptor(int, []byte) int  { return 0 }
func writeDescriptor(int, []byte) int { return 0 }
func hasReusePort(int) bool           { return false }
func sleepRealTime(time.Duration)     {}
