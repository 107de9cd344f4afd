package doctest

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/settlesim/settle"

// A stranger has an empty directory, beside a clone that is called settle.
type stranger struct {
	t     *testing.T
	dir   string
	env   []string
	files map[string]string // the named blocks of the page being followed
}

func newStranger(t *testing.T, page string) *stranger {
	if testing.Short() {
		t.Skip("it builds other modules")
	}
	clone, err := filepath.Abs(root)
	require.NoError(t, err)
	home := t.TempDir()
	require.NoError(t, os.Symlink(clone, filepath.Join(home, "settle")))
	s := &stranger{t: t, dir: filepath.Join(home, "mine"), files: map[string]string{}}
	s.env = append(os.Environ(), "SIM_CONTROL=", "GOWORK=off", "GOPRIVATE=github.com/settlesim")
	require.NoError(t, os.Mkdir(s.dir, 0o777))
	for _, b := range blocks(read(t, page)) {
		s.files[b.file] = b.text
	}
	return s
}

func (s *stranger) write(name, text string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644))
}

func (s *stranger) try(script string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, s.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *stranger) run(script string) string {
	s.t.Helper()
	out, err := s.try(script)
	require.NoError(s.t, err, "%s\n%s", script, out)
	return out
}

func (s *stranger) fail(script string) string {
	s.t.Helper()
	out, err := s.try(script)
	require.Error(s.t, err, "%s\n%s", script, out)
	return out
}

// followREADME does all that comes after installing.
func (s *stranger) followREADME() {
	test := s.files["ledger_test.go"]
	s.write("ledger_test.go", test)
	require.Contains(s.t, s.run(s.files["run.sh"]), "ok ")
	s.write("ledger_test.go", regexp.MustCompile(`.*// delete this line.*\n`).ReplaceAllString(test, ""))
	out := s.fail("go test ./...")
	require.Contains(s.t, out, "FAULT duplicate")
	require.Contains(s.t, out, ", full control)")
	require.Contains(s.t, s.fail(regexp.MustCompile(`replay: (.*)`).FindStringSubmatch(out)[1]), "replayed from")
	s.run("rm -r testdata")
}

func TestREADME(t *testing.T) {
	s := newStranger(t, "README.md")
	s.run("go mod init example.com/ledger\n" + s.files["install.sh"])
	s.followREADME()
}

func TestTutorial(t *testing.T) {
	s := newStranger(t, "docs/tutorial.md")
	s.run(s.files["install.sh"])
	for _, name := range []string{"relay.go", "fakes_test.go", "relay_test.go"} {
		s.write(name, s.files[name])
	}
	out := s.fail("export SIM_SEED=1\n" + s.files["run.sh"])
	for line := range strings.Lines(s.files["failure.txt"]) {
		if !regexp.MustCompile(`--- FAIL|found in run|replay: `).MatchString(line) {
			require.Contains(t, squeeze(out), squeeze(line))
		}
	}
	require.Contains(t, s.fail("go test"), "replayed from")

	loop := regexp.MustCompile(`(?ms)^\tfor .*?^\t}\n`)
	s.write("relay.go", loop.ReplaceAllLiteralString(s.files["relay.go"], s.files["fix.go"]))
	require.Contains(t, s.run("go test -v"), "5000 runs pass")
}

const adaptersTest = `package ledger

import (
	"testing"

	_ "github.com/settlesim/settle/adapters/simwatermill"
	"github.com/settlesim/settle/sim"
)

func TestAdapters(t *testing.T) { sim.Check(t, func(*sim.Sim) {}, sim.Runs(1)) }
`

// TestInstalling gets both modules as releases, and not through a replace.
func TestInstalling(t *testing.T) {
	if os.Getenv("SETTLE_INSTALL") == "" {
		t.Skip("it fills a module cache of its own; set SETTLE_INSTALL=1")
	}
	const version = "v0.1.0"
	maker := newStranger(t, "README.md")
	maker.run(`
		(cd ../settle && git ls-files -z | xargs -0 tar cf - --ignore-failed-read) | tar xf -
		git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm release
		git tag ` + version + ` && git tag adapters/` + version)
	proxy := t.TempDir()
	maker.publish(proxy, module, ".", version)
	maker.publish(proxy, module+"/adapters", "adapters", version)

	// Other modules come from the machine's cache if they can, as a proxy serves them.
	goEnv := func(key string) string { return strings.TrimSpace(maker.run("go env " + key)) }
	others := "file://" + goEnv("GOMODCACHE") + "/cache/download," + goEnv("GOPROXY")
	cache := filepath.Join(t.TempDir(), "modules")
	for _, way := range []struct {
		name string
		env  []string
	}{
		{"git", []string{"GOPROXY=" + others, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + maker.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module}},
		// By now the cache has all the other modules, so no registry is asked for Settle.
		{"proxy", []string{"GOPROXY=file://" + proxy + ",file://" + cache + "/cache/download", "GOPRIVATE="}},
	} {
		t.Run(way.name, func(t *testing.T) {
			s := newStranger(t, "README.md")
			s.env = append(append(s.env, "GOMODCACHE="+cache, "GOFLAGS=-modcacherw", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file"), way.env...)
			defer s.run("rm -rf " + cache + "/github.com/settlesim " + cache + "/cache/download/github.com/settlesim")
			s.run("go mod init example.com/ledger\ngo get -tool " + module + "/cmd/settle@" + version)
			s.followREADME()
			s.write("ledger_test.go", adaptersTest)
			s.run("go get " + module + "/adapters/simwatermill@" + version + "\n" + s.files["run.sh"])
		})
	}
}

// publish puts the module in dir into a file proxy.
func (s *stranger) publish(proxy, path, dir, version string) {
	base := filepath.Join(proxy, path, "@v")
	require.NoError(s.t, os.MkdirAll(base, 0o777))
	file, err := os.Create(filepath.Join(base, version+".zip"))
	require.NoError(s.t, err)
	archive := zip.NewWriter(file)
	names := strings.Split(strings.Trim(s.run("cd "+dir+" && git ls-files -z"), "\x00"), "\x00")
	for _, name := range names {
		nested := slices.ContainsFunc(names, func(other string) bool {
			inner, isModule := strings.CutSuffix(other, "/go.mod")
			return isModule && strings.HasPrefix(name, inner+"/")
		})
		if !nested {
			data, err := os.ReadFile(filepath.Join(s.dir, dir, name))
			require.NoError(s.t, err)
			w, err := archive.Create(path + "@" + version + "/" + name)
			require.NoError(s.t, err)
			_, err = w.Write(data)
			require.NoError(s.t, err)
		}
	}
	require.NoError(s.t, errors.Join(archive.Close(), file.Close()))
	s.run(fmt.Sprintf(`cp %s/go.mod %s/%s.mod; echo '{"Version": "%[3]s"}' > %[2]s/%[3]s.info; echo %[3]s > %[2]s/list`, dir, base, version))
}
