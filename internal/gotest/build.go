package gotest

import (
	"os"
	"slices"
	"strings"
)

// buildFlags are the flags of go test that can change the test binary, or how it is built.
var buildFlags = strings.Fields(`asan asmflags buildmode buildvcs compiler cover covermode coverpkg fuzz gccgoflags gcflags
	installsuffix ldflags linkshared mod modcacherw modfile msan overlay p pgo pkgdir race tags trimpath`)

// symbolFlags are the flags with which go test keeps the symbol table in the binary.
var symbolFlags = strings.Fields("blockprofile cpuprofile memprofile mutexprofile o")

// A Build is the part of a go test command that determines its binaries.
type Build struct {
	Flags    []string // without -toolexec, and without any flag that writes a file
	Toolexec []string // the words of -toolexec
	Packages []string // as given
}

// ParseBuild returns the build of go test with args, where GOFLAGS is goFlags.
func ParseBuild(goFlags string, args []string) Build {
	c := parse(args)
	build := Build{Packages: c.packages}
	for _, flag := range slices.Concat(parse(splitWords(goFlags)).known, c.known) {
		switch {
		case slices.Contains(buildFlags, flag.name):
			build.Flags = append(build.Flags, "-"+flag.name+"="+flag.value)
		case flag.name == "toolexec":
			build.Toolexec = splitWords(flag.value)
		case flag.name == "coverprofile":
			build.Flags = append(build.Flags, "-cover=true")
		case slices.Contains(symbolFlags, flag.name) && flag.value != "":
			build.Flags = append(build.Flags, "-o="+os.DevNull)
		}
	}
	return build
}

// SelectPackages returns package arguments with which go test builds the same test binary
// of importPath as with b.Packages. That is importPath alone, unless b names files or has
// a flag whose effect depends on which packages are named.
func (b Build) SelectPackages(importPath string) []string {
	dependsOnPackages := func(flag string) bool {
		name, value, _ := strings.Cut(flag, "=")
		hasPattern := !strings.HasPrefix(strings.TrimSpace(value), "-")
		return strings.HasPrefix(name, "-cover") || (name == "-gcflags" || name == "-asmflags") && !hasPattern
	}
	if len(b.Packages) > 0 && (importPath == "command-line-arguments" || slices.ContainsFunc(b.Flags, dependsOnPackages)) {
		return b.Packages
	}
	return []string{importPath}
}
