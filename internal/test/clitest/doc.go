// Package clitest tests Settle as go test shows it: flags, files, output, worker
// processes and signals. Its subject is the package in testdata.
package clitest
