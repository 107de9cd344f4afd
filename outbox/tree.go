package outbox

import (
	"cmp"
	"iter"
	"math/rand/v2"
)

// A tree is an ordered map: a treap whose shape depends only on the order of
// its insertions. The zero value is empty.
type tree[K cmp.Ordered, V any] struct {
	root       *node[K, V]
	len        int
	priorities rand.PCG
}

type node[K cmp.Ordered, V any] struct {
	key         K
	value       V
	priority    uint64
	left, right *node[K, V]
}

// link returns the pointer that holds key's node, or would.
func (t *tree[K, V]) link(key K) **node[K, V] {
	link := &t.root
	for n := *link; n != nil; n = *link {
		switch order := cmp.Compare(key, n.key); {
		case order < 0:
			link = &n.left
		case order > 0:
			link = &n.right
		default:
			return link
		}
	}
	return link
}

// find returns the place of key's value, or nil.
func (t *tree[K, V]) find(key K) *V {
	if n := *t.link(key); n != nil {
		return &n.value
	}
	return nil
}

// ensure returns the place of key's value, which it adds if need be. The place
// stays the same until the key is removed.
func (t *tree[K, V]) ensure(key K) *V {
	if v := t.find(key); v != nil {
		return v
	}
	t.len++
	fresh := &node[K, V]{key: key, priority: t.priorities.Uint64()}
	link := &t.root
	for n := *link; n != nil && n.priority > fresh.priority; n = *link {
		if cmp.Less(key, n.key) {
			link = &n.left
		} else {
			link = &n.right
		}
	}
	fresh.left, fresh.right = (*link).split(key)
	*link = fresh
	return &fresh.value
}

func (t *tree[K, V]) remove(key K) {
	if link := t.link(key); *link != nil {
		*link = (*link).left.join((*link).right)
		t.len--
	}
}

func (n *node[K, V]) split(key K) (below, above *node[K, V]) {
	switch {
	case n == nil:
		return nil, nil
	case cmp.Less(n.key, key):
		n.right, above = n.right.split(key)
		return n, above
	default:
		below, n.left = n.left.split(key)
		return below, n
	}
}

func (n *node[K, V]) join(above *node[K, V]) *node[K, V] {
	switch {
	case n == nil:
		return above
	case above == nil:
		return n
	case n.priority > above.priority:
		n.right = n.right.join(above)
		return n
	default:
		above.left = n.join(above.left)
		return above
	}
}

// after yields the entries whose keys are above *bound, in order; all of them if
// bound is nil. The tree must not change meanwhile.
func (t *tree[K, V]) after(bound *K) iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) { t.root.walk(bound, yield) }
}

func (n *node[K, V]) walk(bound *K, yield func(K, *V) bool) bool {
	for ; n != nil; n = n.right {
		if bound != nil && !cmp.Less(*bound, n.key) {
			continue
		}
		if !n.left.walk(bound, yield) || !yield(n.key, &n.value) {
			return false
		}
	}
	return true
}
