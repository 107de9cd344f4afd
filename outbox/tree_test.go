package outbox

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTreeMatchesMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var got tree[int, int]
	want := map[int]int{}
	for i := range 5000 {
		if key := random.IntN(200); random.IntN(3) > 0 {
			*got.ensure(key), want[key] = i, i
		} else {
			got.remove(key)
			delete(want, key)
		}
		bound := random.IntN(200)
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key int) bool { return key <= bound })
		for key, value := range got.after(&bound) {
			if len(keys) == 0 || key != keys[0] || *value != want[key] {
				t.Fatalf("step %d: got %d: %d, want the keys %v", i, key, *value, keys)
			}
			keys = keys[1:]
		}
		if len(keys) > 0 || got.len != len(want) {
			t.Fatalf("step %d: missed %v; the length is %d, want %d", i, keys, got.len, len(want))
		}
	}
}

// Outbox ids only rise, which is the worst case of a plain search tree.
func TestTreeStaysShallow(t *testing.T) {
	var rising tree[int, int]
	for key := range 100_000 {
		rising.ensure(key)
	}
	var depth func(*node[int, int]) int
	depth = func(n *node[int, int]) int {
		if n == nil {
			return 0
		}
		return 1 + max(depth(n.left), depth(n.right))
	}
	if d := depth(rising.root); d > 60 {
		t.Errorf("the depth is %d", d)
	}
}
