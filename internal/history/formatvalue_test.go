package history_test

import (
	"io"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/history"
)

type service struct {
	mu   sync.Mutex
	name string
	Port int
}

func (s *service) String() string {
	s.mu.Lock()
	panic("it would wait for a paused task")
}

func TestFormatValue(t *testing.T) {
	type deposit struct{ Cents int }
	type cents int
	type node struct{ next *node }
	loop := &node{}
	loop.next = loop
	for expected, actual := range map[string]string{
		`b1`:                                  history.FormatValue("b1"),
		`"a b\n"`:                             history.FormatValue("a b\n"),
		`["" a]`:                              history.FormatValue([]string{"", "a"}),
		`{Cents:1}`:                           history.FormatValue(deposit{1}),
		`[deposit{Cents:1} cents(2) 3 <nil>]`: history.FormatValue([]any{deposit{1}, cents(2), 3, nil}),
		`map[a:&1 b:<nil>]`:                   history.FormatValue(map[string]*int{"b": nil, "a": new(1)}),
		`{S:&{name:db Port:1} f:&}`: history.FormatValue(struct {
			S *service
			f func()
		}{&service{name: "db", Port: 1}, func() {}}),
		`&{}`:                  history.FormatValue(loop),
		`EOF`:                  history.FormatValue(io.EOF),
		`NaN`:                  history.FormatValue(math.NaN()),
		`1m0s`:                 history.FormatValue(time.Minute),
		`1970-01-01T00:00:01Z`: history.FormatValue(time.Unix(1, 0).In(time.FixedZone("east", 3600))),
	} {
		require.Equal(t, expected, actual)
	}
}

func TestNullIsAValueOnlyOfTypesThatHaveIt(t *testing.T) {
	_, err := history.DecodeValue[int]([]byte("null"))
	require.ErrorContains(t, err, "null is not a value of type int")
	none, err := history.DecodeValue[[]int]([]byte("null"))
	require.NoError(t, err)
	require.Nil(t, none)
}
