// Package rt is the library's typed interface to the patched runtime.
//
// It builds on a stock runtime, with no build tag and no linkname: [Patched]
// finds the patch by an interface assertion. The runtime holds mechanism only.
// The caller of a [Simulation] decides which goroutine runs and when time advances.
//
// # Terms
//
// A Simulation is one bubble of goroutines with a fake clock. Its controller is the
// goroutine that called [Start]. Every other goroutine in it is simulated: it
// runs only inside [Simulation.Run], so one goroutine of a Simulation runs at a time.
// At a scheduling point, a simulated goroutine asks [Config.Point] whether to continue.
//
// A goroutine that the Simulation did not create is external. One that a simulated
// goroutine wakes is attached: it is simulated until the Simulation closes. A simulated
// goroutine that package-level state keeps alive is global, and outlives the Simulation.
//
// # The race detector
//
// A switch between goroutines adds no happens-before edge, so the detector sees only
// the program's own synchronization. State that the controller shares with simulated
// goroutines must be accessed only on the controller, inside Point, or between
// [Simulation.Enter] and [Simulation.Leave].
package rt
