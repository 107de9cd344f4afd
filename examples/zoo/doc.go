// Package zoo holds small programs with bugs that were reported in real outbox
// libraries, job queues and consumers. It imports nothing of Settle.
//
// Each bug has one file. The faulty function is followed by its fixed twin, whose
// name ends in Fixed. The test file beside it holds the scenario, which is the same
// for both, and the shrunk history that the search must arrive at. The interfaces
// that the programs share are in ports.go, and the job table is in jobs.go.
//
// The programs are reductions, written from the descriptions of the bugs. They
// hold no code of the libraries, and a twin fixes only its own bug. The module in
// libraries runs five more bugs in the real code. See docs/zoo.md.
package zoo
