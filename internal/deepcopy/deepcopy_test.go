package deepcopy_test

import (
	"errors"
	"io"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/settlesim/settle/internal/deepcopy"
)

type node struct {
	Bytes  []byte
	hidden map[string][]int
	any    any
	pair   [2]*int
	next   *node
}

func nodes(depth int) *rapid.Generator[*node] {
	return rapid.Custom(func(t *rapid.T) *node {
		n := &node{
			Bytes:  rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"),
			hidden: rapid.MapOf(rapid.StringN(0, 2, -1), rapid.SliceOf(rapid.Int())).Draw(t, "hidden"),
			pair:   [2]*int{rapid.Ptr(rapid.Int(), true).Draw(t, "pointer")},
		}
		if depth > 0 {
			n.next, n.any = nodes(depth-1).Draw(t, "next"), *nodes(depth-1).Draw(t, "any")
		}
		return n
	})
}

func (n *node) scribble() {
	for i := range n.Bytes {
		n.Bytes[i]++
	}
	for _, numbers := range n.hidden {
		for i := range numbers {
			numbers[i]++
		}
	}
	n.hidden["new"] = nil
	if n.pair[0] != nil {
		*n.pair[0]++
	}
	if n.next != nil {
		inner := n.any.(node)
		inner.scribble()
		n.next.scribble()
	}
}

func TestACopyIsEqualAndSharesNothing(t *testing.T) {
	for seed := range 100 {
		original, twin := nodes(2).Example(seed), nodes(2).Example(seed)
		copied := deepcopy.For[*node]().Copy(original)
		original.scribble()
		if !reflect.DeepEqual(copied, twin) {
			t.Fatalf("seed %d: the copy is %+v, expected %+v", seed, copied, twin)
		}
	}
}

func TestCyclesKeepTheirShape(t *testing.T) {
	ring := &node{}
	ring.next = ring
	if c := deepcopy.Of(ring); c == ring || c.next != c {
		t.Error("a ring of pointers was not copied as a ring")
	}
	slice := []any{nil}
	slice[0] = slice
	if c := deepcopy.Of(slice); &c[0] == &slice[0] || &c[0].([]any)[0] != &c[0] {
		t.Error("a slice that holds itself was not copied as one")
	}
	table := map[int]any{}
	table[0] = table
	c := deepcopy.Of(table)
	if c[1] = true; len(table) != 1 || len(c[0].(map[int]any)) != 2 {
		t.Error("a map that holds itself was not copied as one")
	}
}

func TestIdentitySurvivesWhereItMatters(t *testing.T) {
	type special struct {
		When time.Time
		Addr netip.Addr
		Err  error
		Type reflect.Type
		Done chan int
	}
	v := special{time.Now(), netip.MustParseAddr("::1"), io.EOF, reflect.TypeFor[int](), make(chan int)}
	if c := deepcopy.Of(v); c != v || !errors.Is(c.Err, io.EOF) {
		t.Errorf("got %+v, expected %+v", c, v)
	}
}

func TestNamedPointersNilsAndLibraryTypes(t *testing.T) {
	type ref *int
	type value struct {
		A, B  ref
		Nil   []int
		Empty []int
		Big   *big.Int
	}
	v := value{A: new(7), Empty: []int{}, Big: big.NewInt(5)}
	v.B = v.A
	c := deepcopy.Of(v)
	v.Big.SetInt64(6)
	if c.A == v.A || c.A != c.B || *c.A != 7 || c.Nil != nil || c.Empty == nil || c.Big.Int64() != 5 {
		t.Errorf("got %+v", c)
	}
	if deepcopy.Of[any](nil) != nil {
		t.Error("nil was not copied as nil")
	}
}
