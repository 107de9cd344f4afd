package patch

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed goroot
var added embed.FS

// With the shared constants, sources is all that decides what the compiler gets to see.
//
//go:embed goroot edit.go edits*.go atomics.go compile.go
var sources embed.FS

// A Toolchain is an installation of Go and the target that it builds for.
type Toolchain struct {
	Root    string // GOROOT
	Version string // such as go1.27.5
	Arch    string // GOARCH
}

// ErrUnsupported is wrapped by every refusal of a toolchain.
var ErrUnsupported = errors.New("plain `go test` still works")

// release returns "go1.27" for "go1.27.5", and "" for a prerelease or a development build.
func (t Toolchain) release() string {
	name, _, _ := strings.Cut(t.Version, " ") // experiments may follow
	if lang := version.Lang(name); strings.HasPrefix(name, lang+".") {
		return lang
	}
	return ""
}

// Check returns an error unless the patch is known to work on t and every edit applies.
func (t Toolchain) Check() error {
	if !slices.Contains(testedReleases, t.release()) {
		return fmt.Errorf("full control is tested on %s, and this is %s: choose a tested release with GOTOOLCHAIN, or update Settle; %w",
			strings.Join(testedReleases, " and "), t.Version, ErrUnsupported)
	}
	if t.Arch != "amd64" && t.Arch != "arm64" {
		return fmt.Errorf("full control needs frame pointers, which Go keeps on amd64 and arm64 but not on %s; %w", t.Arch, ErrUnsupported)
	}
	all := edits()
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(all)) {
		src, err := os.ReadFile(filepath.Join(t.Root, "src", name))
		if err == nil {
			_, err = applyEdits(string(src), all[name])
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	if len(problems) > 0 {
		return t.mismatch(errors.Join(problems...))
	}
	return nil
}

func (t Toolchain) mismatch(err error) error {
	return fmt.Errorf("the runtime patch does not fit %s in %s:\n%w\nuse an unmodified Go release, or update Settle; %w",
		t.Version, t.Root, err, ErrUnsupported)
}

// hashPatch identifies the patch for the build cache.
func hashPatch() string {
	sum := sha256.New()
	sum.Write([]byte(formatConstants()))
	for name, data := range readFiles(sources, ".") {
		sum.Write(fmt.Appendf(nil, "%s %d\n%s", name, len(data), data))
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}
