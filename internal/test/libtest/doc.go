// Package libtest runs real libraries under full control, with their default pools
// and lazy globals. It is a module of its own, so that Settle does not depend on them.
package libtest
