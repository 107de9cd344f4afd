package rt

// A Stop is the reason why [Simulation.Run] returned. Package patch gives the runtime these numbers.
type Stop uint8

// These are the reasons.
const (
	Parked      Stop = iota // The goroutine is at a scheduling point or in Park, and is still runnable.
	Blocked                 // Wakeups will yield the goroutine when it can run again.
	Idle                    // The goroutine is in synctest.Wait or Idle, and the next Run resumes it.
	Exited                  // The goroutine has returned, or has called runtime.Goexit.
	Panicked                // The goroutine has an unrecovered panic, or a fatal error of package sync.
	CPUTimeout              // The goroutine has computed for longer than Config.CPUTimeout.
	WaitTimeout             // The goroutine has been in a real wait for longer than Config.WaitTimeout.
	CalledExit              // The goroutine has called os.Exit, syscall.Exit or log.Fatal.
	Overflowed              // The goroutine has exceeded the limit on its stack.
)
