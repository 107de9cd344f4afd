package strategy

import "fmt"

// A Shard is one of Count equal parts of a search. The zero value is the whole search.
type Shard struct{ Index, Count int }

// IsPartial reports whether other shards make some of the runs.
func (s Shard) IsPartial() bool { return s.Count > 1 }

// Owns reports whether the item with that number, from 1, belongs to the shard.
func (s Shard) Owns(number int) bool { return !s.IsPartial() || (number-1)%s.Count == s.Index }

// String returns the shard as -sim.shard takes it.
func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }
