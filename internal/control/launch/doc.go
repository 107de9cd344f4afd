// Package launch replaces a stock test binary with one that has the runtime patch.
//
// Go initializes the first package, in order of import path, whose imports are
// initialized. On Linux this package imports only packages that os also depends on, and
// its path sorts before "os". It therefore replaces the process before os is initialized,
// and before any package that could open a file, print or start a process.
// That is why it does without os, strings and fmt.
//
// On other systems only os has the program's arguments, so package control calls
// [ReplaceProcess] later.
package launch
