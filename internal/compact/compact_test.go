package compact_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/settlesim/settle/internal/compact"
)

type job struct {
	ID      string
	Takes   time.Duration
	Started time.Time
	next    *job
}

func TestOf(t *testing.T) {
	ring := &job{}
	ring.next = ring
	for expected, v := range map[string]any{
		"nil":                         (*job)(nil),
		`"two\nlines"`:                "two\nlines",
		`{"a":1}`:                     []byte(`{"a":1}`),
		`"\xff"`:                      []byte{255},
		"{ID:j Takes:1s}":             &job{ID: "j", Takes: time.Second},
		"{Started:+1m0s}":             job{Started: time.Date(2000, 1, 1, 0, 1, 0, 0, time.UTC)},
		"1999-01-01T00:00:00Z":        time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC),
		"{next:{next:…}}":             ring,
		"{a:[1 2] b:[]}":              map[string][]int{"b": nil, "a": {1, 2}},
		"[EOF chan nil]":              []any{io.EOF, make(chan int), nil},
		strings.Repeat("é", 60) + "…": strings.Repeat("é", 61),
	} {
		if actual := compact.Format(v); actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

func TestList(t *testing.T) {
	if actual := compact.Join(strings.Split("abcdefghij", "")); actual != "a, b, c, d, e, f, g, h, and 2 more" {
		t.Errorf("got %s", actual)
	}
}
