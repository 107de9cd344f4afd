package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
)

// A stockBinary is the test binary that go test built without the patch.
type stockBinary struct {
	name       string // of the file
	contents   []byte
	importPath string // of the package under test
	settings   []debug.BuildSetting
	packages   []string // the import paths of all that is linked into it
}

func readStockBinary(path string) (stock stockBinary, err error) {
	stock.name = filepath.Base(path)
	if stock.contents, err = os.ReadFile(path); err != nil {
		return stock, err
	}
	info, err := buildinfo.Read(bytes.NewReader(stock.contents))
	if err != nil {
		return stock, fmt.Errorf("%s: %w", path, err)
	}
	stock.importPath, stock.settings = strings.TrimSuffix(info.Path, ".test"), info.Settings
	configuration, err := os.ReadFile(filepath.Join(filepath.Dir(path), "importcfg.link"))
	for line := range strings.Lines(string(configuration)) {
		if entry, ok := strings.CutPrefix(line, "packagefile "); ok {
			importPath, _, _ := strings.Cut(entry, "=")
			stock.packages = append(stock.packages, importPath)
		}
	}
	return stock, err
}

// hasLinkActionID reports whether the binary was linked from the inputs of the link that got buildID.
//
// A build ID starts with the action ID, the go command's hash of all inputs of the link: the
// flags and the contents of every package. The go command replaces its last part after linking.
func (s stockBinary) hasLinkActionID(buildID string) bool {
	inputs, _, ok := strings.CutLast(buildID, "/")
	return ok && bytes.Contains(s.contents, []byte(inputs+"/"))
}

// getRecordedFlags returns the flags of go test that the build information records.
func (s stockBinary) getRecordedFlags() (flags []string) {
	for _, setting := range s.settings {
		switch setting.Key {
		case "-asan", "-asmflags", "-cover", "-gcflags", "-ldflags", "-msan", "-race", "-tags", "-trimpath":
			flags = append(flags, setting.Key+"="+setting.Value)
		}
	}
	return flags
}

// describeConfiguration returns the settings that can change how the standard library is compiled.
func (s stockBinary) describeConfiguration() (settings []string) {
	for _, setting := range s.settings {
		if setting.Key != "-ldflags" && setting.Key != "DefaultGODEBUG" && !strings.HasPrefix(setting.Key, "vcs") {
			settings = append(settings, setting.Key+"="+setting.Value)
		}
	}
	return settings
}
