package strategy

import (
	"unsafe"

	"github.com/settlesim/settle/internal/record"
)

// A resource is what an operation accesses: a fake, a channel, a lock or an atomic variable.
type resource struct {
	fake   string
	object unsafe.Pointer
}

// getResource returns the resource of the task's next operation, and whether another task
// could be known to access it too.
func getResource(task *record.Candidate) (resource, bool) {
	accessed := resource{fake: task.Op.On, object: task.Object}
	return accessed, accessed != resource{} && !task.Private
}

// getSite identifies the task's scheduling point by its call site, or else by its operation.
func getSite(task *record.Candidate) uint64 {
	if task.Site == 0 {
		return task.Op.Hash()
	}
	return task.Site
}

// A siteProfile records which call sites access a resource that several tasks use.
type siteProfile struct {
	sites     map[uint64]*siteUsage
	sawSelect bool
	// cache holds recent results of isPrivate, which is called at nearly every decision.
	cache [64]struct {
		site    uint64
		private bool
	}
}

type siteUsage struct {
	pointCount  int
	shared      bool
	usesChannel bool
}

// A siteObserver adds the scheduling points of one run to a profile.
type siteObserver struct {
	profile *siteProfile
	// The keys keep their objects alive, so no address is reused during the run, and the
	// garbage collector has no effect on the profile.
	resources map[resource]*resourceUsage
}

type resourceUsage struct {
	firstTask int
	shared    bool
	sites     map[*siteUsage]bool
}

func (p *siteProfile) newObserver() *siteObserver {
	if p.sites == nil {
		p.sites = map[uint64]*siteUsage{}
	}
	return &siteObserver{profile: p, resources: map[resource]*resourceUsage{}}
}

func (o *siteObserver) ObservePoint(task *record.Candidate) {
	site := o.profile.sites[getSite(task)]
	if site == nil {
		site = &siteUsage{}
		o.profile.sites[getSite(task)] = site
	}
	site.pointCount++
	if task.Op.On == "" {
		switch task.Op.Name {
		case "unlock", "runlock":
			return // A switch before an unlock is equivalent to one after it.
		case "select":
			o.profile.sawSelect = true
		case "send", "receive", "close":
			site.usesChannel = true
		}
	}
	accessed, known := getResource(task)
	if !known {
		site.shared = site.shared || !task.Private
		return
	}
	usage := o.resources[accessed]
	if usage == nil {
		usage = &resourceUsage{firstTask: task.Serial, sites: map[*siteUsage]bool{}}
		o.resources[accessed] = usage
	}
	if usage.firstTask != task.Serial && !usage.shared {
		usage.shared = true
		for earlier := range usage.sites {
			earlier.shared = true
		}
	}
	usage.sites[site] = true
	site.shared = site.shared || usage.shared
}

// mayConflict reports whether the site may conflict with another task. A select does not say
// which channels it accesses, so any channel may be among them.
func (p *siteProfile) mayConflict(site *siteUsage) bool {
	return site == nil || site.shared || site.usesChannel && p.sawSelect
}

// isPrivate reports whether the site never conflicted. The profile must be complete.
func (p *siteProfile) isPrivate(site uint64) bool {
	entry := &p.cache[site%uint64(len(p.cache))]
	if entry.site != site {
		entry.site, entry.private = site, !p.mayConflict(p.sites[site])
	}
	return entry.private
}

// conflictSummary says how many sites may conflict, and what fraction of all points were at them.
type conflictSummary struct {
	siteCount     int
	pointFraction float64
}

func (p *siteProfile) summarizeConflicts() conflictSummary {
	siteCount, allPoints, conflictingPoints := 0, 0, 0
	for _, site := range p.sites {
		allPoints += site.pointCount
		if p.mayConflict(site) {
			siteCount++
			conflictingPoints += site.pointCount
		}
	}
	return conflictSummary{siteCount, float64(conflictingPoints+1) / float64(allPoints+1)}
}

// conflictFilter keeps the current task running at the sites that never conflicted, and
// consults its strategy everywhere else.
type conflictFilter struct {
	record.Strategy
	profile *siteProfile
}

func (f *conflictFilter) Pick(d record.Decision) *record.Candidate {
	if task := d.Current; task != nil && !d.Starved && f.profile.isPrivate(getSite(task)) {
		return task
	}
	return f.Strategy.Pick(d)
}
