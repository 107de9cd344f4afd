package gotest

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestParseFindsThePackages(t *testing.T) {
	for line, want := range map[string]string{
		"":                                 "",
		"./... -run X":                     "./...",
		"-run X -v a b -count=2":           "a b",
		"--tags t -race=false -C dir a":    "a",
		"-test.run X a":                    "a",
		"a -sim.seed 3 b":                  "a",
		"-sim.seed=3 a":                    "",
		"a -v b":                           "a",
		"-args a":                          "",
		"-gcflags all=-N -o out -c a.go b": "a.go b",
		"a -run":                           "a",
	} {
		if got := strings.Join(parse(strings.Fields(line)).packages, " "); got != want {
			t.Errorf("%q has the packages %q, want %q", line, got, want)
		}
	}
}

func TestArgs(t *testing.T) {
	t.Setenv("SIM_SYNCTEST", "off")
	got, err := Args("/a b/settle", strings.Fields("-C dir -v ./... -overlay o -args -C -toolexec"), t.TempDir(), io.Discard)
	want := []string{"test", "-C=dir", "-overlay=o", `-toolexec="/a b/settle" toolexec`, "-v", "./...", "-args", "-C", "-toolexec"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Args("settle", []string{"-toolexec=other"}, t.TempDir(), io.Discard); err == nil {
		t.Error("a second -toolexec was accepted")
	}
}

// Apart from the flags that it takes out, parse keeps every argument in its place.
func FuzzParse(f *testing.F) {
	f.Add("-run X a b -sim.seed 3 -- c")
	f.Add("- -= -count")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		c := parse(args)
		if got := slices.Concat(c.head, c.packages, c.tail); len(c.flags(rewritten...)) == 0 && !slices.Equal(got, args) {
			t.Errorf("%q became %q", args, got)
		}
	})
}
