package gotest

import (
	"slices"
	"strings"
)

// The flags that go test knows, apart from those that take no value and do not
// change which packages and files there are.
var (
	listingFlags    = strings.Fields("C compiler mod modfile overlay tags")
	listingSwitches = strings.Fields("asan msan race")
	otherFlags      = strings.Fields(`asmflags bench benchtime blockprofile blockprofilerate buildmode count covermode
		coverpkg coverprofile cpu cpuprofile debug-actiongraph debug-runtime-trace debug-trace exec fuzz fuzzminimizetime
		fuzztime gccgoflags gcflags installsuffix ldflags list memprofile memprofilerate mutexprofile mutexprofilefraction
		o outputdir p parallel pgo pkgdir run shuffle skip timeout toolexec trace vet`)
	otherSwitches = strings.Fields(`a artifacts benchmem buildvcs c cover failfast fullpath json linkshared modcacherw n short
		trimpath v work x`)
)

// rewritten lists the flags that we put first, or give another value.
var rewritten = []string{"C", "modfile", "overlay"}

// A commandLine is the arguments of go test, taken apart as far as we need.
type commandLine struct {
	values   map[string]string // of the flags that go test knows
	known    []knownFlag       // the same in order, with repetitions
	head     []string          // the arguments before the packages, apart from the rewritten flags
	packages []string
	tail     []string // and those after
}

// A knownFlag is one occurrence of a flag that go test knows.
type knownFlag struct{ name, value string }

// parse follows go test: the packages are the first run of words that are no flags,
// unless a flag that it does not know, or -args, comes first.
func parse(args []string) commandLine {
	c := commandLine{values: map[string]string{}}
	kept, packagesMayFollow := &c.head, true
	for len(args) > 0 {
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		name, words := strings.TrimPrefix(name, "test."), 1
		switch isFlag := strings.HasPrefix(args[0], "-"); {
		case !isFlag && packagesMayFollow:
			c.packages, kept, args = append(c.packages, args[0]), &c.tail, args[1:]
			continue
		case !isFlag || name == "args" || name == "":
			*kept = append(*kept, args...)
			return c
		case slices.Contains(listingFlags, name) || slices.Contains(otherFlags, name):
			if !hasValue && len(args) == 1 { // go test will complain
				name = ""
			} else if !hasValue {
				value, words = args[1], 2
			}
			c.set(name, value)
		case slices.Contains(listingSwitches, name) || slices.Contains(otherSwitches, name):
			if !hasValue {
				value = "true"
			}
			c.set(name, value)
		default:
			packagesMayFollow = false
			if !hasValue && len(args) > 1 && !strings.HasPrefix(args[1], "-") {
				words = 2
			}
		}
		if !slices.Contains(rewritten, name) {
			*kept = append(*kept, args[:words]...)
		}
		packagesMayFollow = packagesMayFollow && len(c.packages) == 0
		args = args[words:]
	}
	return c
}

func (c *commandLine) set(name, value string) {
	c.values[name], c.known = value, append(c.known, knownFlag{name, value})
}

// splitWords splits text as the go command splits GOFLAGS and the value of -toolexec:
// at white space, except in a word that starts with a quote.
func splitWords(text string) (words []string) {
	const space = " \t\r\n"
	for text = strings.TrimLeft(text, space); text != ""; text = strings.TrimLeft(text, space) {
		terminators := space
		if text[0] == '"' || text[0] == '\'' {
			terminators, text = text[:1], text[1:]
		}
		end := strings.IndexAny(text, terminators)
		if end < 0 {
			return append(words, text)
		}
		words, text = append(words, text[:end]), text[end+1:]
	}
	return words
}

// flags returns those of the named flags that were given, in the order of names.
func (c commandLine) flags(names ...string) (args []string) {
	for _, name := range names {
		if value, ok := c.values[name]; ok {
			args = append(args, "-"+name+"="+value)
		}
	}
	return args
}
