//go:build !race

package engine

func countRaces() int { return 0 }

const raceSlowdown = 1
