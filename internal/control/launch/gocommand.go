package launch

import (
	"slices"
	"strconv"
)

// A GoCommand is a running go test. The zero value means that none was found.
type GoCommand struct {
	ProcessID int
	Args      []string // those after "test"
	Directory string   // the working directory, with symbolic links resolved
	PWD       string   // the variable, from which the go command takes the unresolved path
}

// maxAncestorCount bounds the search through the wrappers that -exec may add.
const maxAncestorCount = 8

// FindGoCommand returns the nearest go test among a process and its ancestors. It needs Linux's /proc.
func FindGoCommand(processID int) GoCommand {
	for range maxAncestorCount {
		process := "/proc/" + strconv.Itoa(processID) + "/"
		if args, ok := CutTestArgs(split(readFile(process+"cmdline"), 0)); ok {
			return GoCommand{
				ProcessID: processID,
				Args:      args,
				Directory: readLink(process + "cwd"),
				PWD:       findValue(split(readFile(process+"environ"), 0), "PWD", '='),
			}
		}
		parent := findValue(split(readFile(process+"status"), '\n'), "PPid:", '\t')
		if processID, _ = strconv.Atoi(parent); processID == 0 {
			break
		}
	}
	return GoCommand{}
}

// CutTestArgs returns the words after "test", if words has the form "go [-C directory] test ...".
func CutTestArgs(words []string) (args []string, ok bool) {
	index := 1
	if len(words) > 1 {
		if name, _, hasValue := cut(words[1], '='); name == "-C" || name == "--C" {
			if index = 3; hasValue {
				index = 2
			}
		}
	}
	if index >= len(words) || words[index] != "test" {
		return nil, false
	}
	return words[index+1:], true
}

// GetModuleFlags returns the flags that decide where packages come from, each in the form -name=value.
func (c GoCommand) GetModuleFlags() (flags []string) {
	for i, arg := range c.Args {
		if len(arg) > 2 && arg[:2] == "--" {
			arg = arg[1:]
		}
		name, _, hasValue := cut(arg, '=')
		switch {
		case name == "-args" || name == "--":
			return flags
		case !slices.Contains([]string{"-mod", "-modfile", "-overlay"}, name):
		case hasValue:
			flags = append(flags, arg)
		case i+1 < len(c.Args):
			flags = append(flags, name+"="+c.Args[i+1])
		}
	}
	return flags
}

// getExecutable returns the path of the running binary, or "" without /proc.
func getExecutable() string { return readLink("/proc/self/exe") }
