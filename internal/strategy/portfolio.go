package strategy

import (
	"math/rand/v2"
	"slices"

	"github.com/settlesim/settle/internal/digest"
	"github.com/settlesim/settle/internal/record"
)

// WarmUpRunCount is the number of runs from which a search learns its profiles.
const WarmUpRunCount = 8

// Unscheduled names the strategy that never switches, pauses or stalls a task.
const Unscheduled = "none"

// listRotation returns the strategies in the order of their use. The length is prime, so that
// every shard uses all of them.
func listRotation() [13]string {
	return [...]string{"random", "pct2", "pos", "pct3", "hold", "pct1", "pct2", "sticky", "pct3", "pos", "pct4", "hold", "pct2"}
}

// IsName reports whether name is valid as [Portfolio.Strategy].
func IsName(name string) bool {
	rotation := listRotation()
	return name == Unscheduled || slices.Contains(rotation[:], name)
}

// A Portfolio makes the source of each run of a search. No strategy is best for every bug, so it
// rotates them.
type Portfolio struct {
	Seed     uint64
	MaxSteps int
	// Strategy, unless it is empty, names the one strategy to use in place of the rotation.
	Strategy string

	sites     siteProfile
	conflicts *conflictSummary // It is nil until the warm-up has ended.
}

// NewObserver returns the observer through which the portfolio learns from the run with that
// number. It returns nil once the warm-up has ended.
func (p *Portfolio) NewObserver(number int) record.PointObserver {
	if number > WarmUpRunCount || p.conflicts != nil {
		return nil
	}
	return p.sites.newObserver()
}

// NewSource returns the source of the run with that number, from 1.
func (p *Portfolio) NewSource(number int, profile ScenarioProfile) *Random {
	r := &Random{profile: profile}
	r.reseed(uint64(digest.Sum(0).Add(p.Seed).Int(number)))
	rng := rand.NewPCG(r.getStreamSeed(scheduleStream), 0)

	// Short histories come first, because they are quick and their failures are small.
	longest := min(p.MaxSteps, 6+number/2+p.MaxSteps*number/400)
	r.maxStepCount = longest - drawBelow(rng, longest/2+1)
	if p.Strategy == Unscheduled {
		r.pauseProbability, r.stallProbability = 0, 0
	} else if number > 1 {
		r.strategy = p.drawStrategy(number, profile, rng)
	}
	return r
}

// A strategySpec holds the parameters from which the strategy of a run is built.
type strategySpec struct {
	name            string // The empty name stands for the default schedule.
	seed            uint64
	decisionCount   int
	siteCount       int
	stayProbability float64
	filter          *siteProfile
}

func (p *Portfolio) drawStrategy(number int, profile ScenarioProfile, rng *rand.PCG) strategySpec {
	spec := strategySpec{name: p.Strategy, decisionCount: profile.DecisionCount}
	if rotation := listRotation(); spec.name == "" {
		spec.name = rotation[(number-2)%len(rotation)]
	}
	if number > WarmUpRunCount {
		if p.conflicts == nil {
			p.conflicts = new(p.sites.summarizeConflicts())
		}
		spec.siteCount = p.conflicts.siteCount
		// One run in five ignores the site profile, which knows only what the warm-up did.
		if fraction := p.conflicts.pointFraction; fraction < 0.9 && drawBelow(rng, 5) > 0 {
			spec.filter, spec.decisionCount = &p.sites, int(float64(spec.decisionCount)*fraction)+1
		}
	}
	if spec.seed = rng.Uint64(); spec.name == "sticky" {
		spec.stayProbability = drawOneOf(rng, 0.5, 0.8, 0.95)
	}
	return spec
}

func (s strategySpec) build() (strategy record.Strategy, needsSites bool) {
	switch s.name {
	case "":
		return nil, false
	case "random", "sticky":
		strategy = newRandomWalk(s.seed, s.stayProbability)
	case "pos":
		strategy = newPOS(s.seed)
	case "hold":
		strategy, needsSites = newCallSiteDelay(s.seed, max(s.siteCount, 4)), true
	default:
		strategy = newPCT(s.seed, int(s.name[len("pct")]-'0'), s.decisionCount)
	}
	if s.filter != nil {
		return &conflictFilter{Strategy: strategy, profile: s.filter}, true
	}
	return strategy, needsSites
}
