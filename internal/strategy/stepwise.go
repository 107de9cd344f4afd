package strategy

// Stepwise is the source of a run whose steps another library chooses. The choices of each
// step follow from one seed, and the seed 0 makes them all the default. A shrinker that only
// lowers numbers thus removes the faults and switches that do not matter.
type Stepwise struct {
	Random
	firstSeed   uint64
	useDefaults bool
}

// NewStepwise returns a source whose choices before the first step follow from seed.
func NewStepwise(seed uint64) *Stepwise {
	return &Stepwise{profile: ScenarioProfile{Known: true, HasSteps: true}, firstSeed: seed}
}

// Start implements [Source].
func (s *Stepwise) Start() Schedule {
	s.sawFake = false
	s.SetSeed(s.firstSeed)
	return Schedule{Seed: s.getProgramSeed(), NoStalls: true, Strategy: tape(func(count int) int {
		if s.useDefaults {
			return 0
		}
		return s.ChooseIndex(count)
	})}
}

// SetSeed sets the seed from which the next choices follow.
func (s *Stepwise) SetSeed(seed uint64) {
	s.useDefaults = seed == 0
	if s.reseed(seed); s.useDefaults {
		s.faultScale, s.pauseProbability = 0, 0
	}
}
