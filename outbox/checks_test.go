package outbox_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/outbox"
)

func self(e string) string   { return e }
func stream(e string) string { return e[:1] }

func TestCheckMessages(t *testing.T) {
	f := strings.Fields
	require.EqualError(t, outbox.AllPublished(f("a1 a2"), f("a1 a1"), self), "event a2 was committed and never published")
	require.EqualError(t, outbox.OnlyCommitted(f("a1"), f("a2 a1 a2 b1"), self), "events [a2, b1] were published and not committed")
	require.EqualError(t, outbox.InOrder(f("a1 b1 a2"), f("b1 a2 a1"), self, stream), "event a2 was published ahead of a1, which precedes it in the key a")
	require.EqualError(t, outbox.Once(f("x y"), f("y x y")), "y happened 2 times, and should have happened once")
	require.EqualError(t, outbox.Once(f("x"), nil), "x happened 0 times, and should have happened once")
}

func TestChecksMatchTheirDefinitions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	events := func() (list []string) {
		for range random.IntN(6) {
			list = append(list, fmt.Sprintf("%c%d", 'a'+random.IntN(2), random.IntN(2)))
		}
		return list
	}
	subset := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(e string) bool { return !slices.Contains(all, e) })
	}
	for range 10_000 {
		committed, published, ordered := events(), events(), true
		for i, e := range published {
			for _, earlier := range committed[:max(slices.Index(committed, e), 0)] {
				ordered = ordered && (stream(earlier) != stream(e) || slices.Contains(published[:i], earlier))
			}
		}
		same := slices.Equal(slices.Sorted(slices.Values(committed)), slices.Sorted(slices.Values(published)))
		require.Equal(t,
			[]bool{subset(committed, published), subset(published, committed), ordered, same},
			[]bool{
				outbox.AllPublished(committed, published, self) == nil, outbox.OnlyCommitted(committed, published, self) == nil,
				outbox.InOrder(committed, published, self, stream) == nil, outbox.Once(committed, published) == nil,
			}, "committed %v, published %v", committed, published)
	}
}

func TestEventIDKeepsFieldsApart(t *testing.T) {
	require.NotEqual(t, outbox.EventID("a:b", "c", 1), outbox.EventID("a", "b:c", 1))
	require.NotEqual(t, outbox.EventID("a", "b1", 1), outbox.EventID("a", "b", 11))
	require.EqualValues(t, 5, outbox.EventID("a", "b", 1).Version())
}
