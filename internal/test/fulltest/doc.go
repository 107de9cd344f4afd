// Package fulltest holds the tests of full control. Under plain control they are skipped.
package fulltest
