package executor

import (
	"runtime"
	"slices"

	"github.com/settlesim/settle/internal/record"
	"github.com/settlesim/settle/internal/site"
)

// GetSurvivorSite returns the location at which a goroutine that survived its run is blocked.
func GetSurvivorSite(survivor record.Wait) string {
	if at := site.Best(survivor.Frames, site.Library); at.File != "" {
		return at.String()
	}
	return survivor.Task.Name
}

// examineSurvivors fails a run that would otherwise pass if it has survivors at leakSite.
func (r *Result) examineSurvivors(leakSite string) {
	r.GoroutineCount = runtime.NumGoroutine()
	leaked := slices.DeleteFunc(slices.Clone(r.Survivors), func(w record.Wait) bool { return GetSurvivorSite(w) != leakSite })
	if len(leaked) > 0 && r.Failure == nil && !r.Discarded {
		r.Failure = &record.Failure{Kind: record.Leak, Name: leakSite, Waits: leaked, Message: "the test is over, and these tasks will not end.\n" +
			"Package-level state reaches them, but they are not a pool: every repetition of the run leaves more of them."}
	}
}

// A Survival is the first run of a batch that left a goroutine blocked at Site.
type Survival struct {
	Site   string
	Number int
	Spec   RunSpec
}

func (b *Batch) addSurvivals(number int, spec *RunSpec, survivors []record.Wait) {
	for _, survivor := range survivors {
		at := GetSurvivorSite(survivor)
		if !slices.ContainsFunc(b.Survivals, func(s Survival) bool { return s.Site == at }) {
			b.Survivals = append(b.Survivals, Survival{Site: at, Number: number, Spec: *spec})
		}
	}
}
