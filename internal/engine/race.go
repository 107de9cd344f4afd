//go:build race

package engine

import "runtime"

func countRaces() int { return runtime.RaceErrors() }

// raceSlowdown is about how many times slower the race detector makes computation.
const raceSlowdown = 4
