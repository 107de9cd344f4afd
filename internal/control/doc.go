// Package control decides the level of control of a test binary, and describes that decision.
//
// A stock binary is a test binary that was built without the runtime patch. When
// go test starts one, it is rebuilt with the patch and replaced before any test runs:
//
//   - Package launch runs in the stock binary. It starts the command rebuild, and
//     executes the binary that results.
//   - The command rebuild repeats the build with the patch, proves that the result is
//     the same program, and caches it.
//   - The command selfcheck tests the patch on a platform where Settle's own tests do not run.
//
// If a step fails, the stock binary continues under plain control. That is the fallback.
package control
