package sandbox

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gantry/tools/fspath"
	"gantry/tools/lazyregexp"
	"gantry/tools/textfile"
)

// localDependencies lists the paths outside the project that its manifests
// name. Commands can edit manifests, so those are read only once, and each path
// must be a package in the manifest's language.
type localDependencies struct {
	policy           *policy
	links            []fspath.Link
	packageDirs      []string // real paths of directories
	interpreterPaths []string
	visitedManifests map[string]bool // the set of manifest paths that readManifest has read
}

const maxManifestBytes = 1 << 20

func isManifest(name string) bool {
	return slices.Contains([]string{"go.mod", "go.work", "Cargo.toml", "package.json", "pyproject.toml", "pyvenv.cfg"}, name)
}

func (p *policy) findLocalDependencies(manifestPaths []string) localDependencies {
	d := localDependencies{policy: p, visitedManifests: map[string]bool{}}
	for directory := filepath.Dir(p.root); directory != "/"; directory = filepath.Dir(directory) {
		manifestPaths = append(manifestPaths, filepath.Join(directory, "go.work"))
	}
	for _, name := range []string{".venv", "venv"} { // either may be a symbolic link to an external directory
		d.addPackage(filepath.Join(p.root, name), "pyvenv.cfg")
	}
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		if prefix := lookupEnv(p.env, name); filepath.IsAbs(prefix) {
			d.addEditableInstalls(prefix)
		}
	}
	for _, manifestPath := range manifestPaths {
		d.readManifest(manifestPath)
	}
	return d
}

var (
	goDirectoryPattern = lazyregexp.New(`(?m)(?:=>|^\s*use|^)[ \t]*(?:"([./][^"\n]*)"|(\.[^\s"]*|/[^\s"/][^\s"]*))`)
	tomlPathPattern    = lazyregexp.New(`\bpath\s*=\s*(?:"([^"\n]+)"|'([^'\n]+)')`)
)

func (d *localDependencies) readManifest(path string) {
	if d.visitedManifests[path] {
		return
	}
	d.visitedManifests[path] = true
	directory := filepath.Dir(path)
	addMatches := func(pattern *regexp.Regexp, markers string) {
		for _, match := range pattern.FindAllStringSubmatch(textfile.ReadOptionalFile(path, maxManifestBytes, os.Stat), -1) {
			d.addPackage(fspath.MakeAbsolute(directory, match[1]+match[2]), markers)
		}
	}
	switch filepath.Base(path) {
	case "go.mod", "go.work":
		addMatches(goDirectoryPattern(), "go.mod")
	case "Cargo.toml":
		addMatches(tomlPathPattern(), "Cargo.toml")
		d.addCargoWorkspace(directory)
	case "pyproject.toml":
		addMatches(tomlPathPattern(), "pyproject.toml setup.py")
	case "package.json":
		// file: and link: dependencies, and npm link, are installed as symbolic links.
		for _, modulePath := range globPaths(directory, "node_modules/* node_modules/@*/*") {
			if _, err := os.Readlink(modulePath); err == nil {
				d.addPackage(modulePath, "package.json")
			}
		}
	case "pyvenv.cfg":
		if interpreterPath := findBaseInterpreter(directory); interpreterPath != "" {
			d.interpreterPaths = append(d.interpreterPaths, interpreterPath)
		}
		d.addEditableInstalls(directory)
	}
}

// addCargoWorkspace adds the workspace from which the crate in directory inherits settings.
func (d *localDependencies) addCargoWorkspace(directory string) {
	for ; directory != "/"; directory = filepath.Dir(directory) {
		if strings.Contains(textfile.ReadOptionalFile(filepath.Join(directory, "Cargo.toml"), maxManifestBytes, os.Stat), "[workspace") {
			d.addPackage(directory, "Cargo.toml")
			return
		}
	}
}

// addEditableInstalls adds the sources of environmentDir's editable packages.
func (d *localDependencies) addEditableInstalls(environmentDir string) {
	for _, path := range globPaths(environmentDir, "lib/python*/site-packages/*.dist-info/direct_url.json") {
		var record struct {
			URL     string `json:"url"`
			DirInfo struct {
				Editable bool `json:"editable"`
			} `json:"dir_info"`
		}
		if json.Unmarshal([]byte(textfile.ReadOptionalFile(path, maxManifestBytes, os.Stat)), &record) != nil || !record.DirInfo.Editable {
			continue
		}
		if sourceURL, err := url.Parse(record.URL); err == nil && sourceURL.Scheme == "file" {
			d.addPackage(sourceURL.Path, "pyproject.toml setup.py")
		}
	}
}

// addPackage adds the directory at path if it contains one of the space-separated markers, and then its own dependencies.
func (d *localDependencies) addPackage(path, markers string) {
	directory, links := fspath.TraceLinks(path)
	if d.policy.isWritable(directory) || d.policy.isSharedDirectory(directory) || d.policy.isReadDenied(directory) {
		return
	}
	manifests := globPaths(directory, markers)
	if len(manifests) == 0 {
		return
	}
	d.links = append(d.links, links...)
	if !slices.Contains(d.packageDirs, directory) {
		d.packageDirs = append(d.packageDirs, directory)
	}
	d.readManifest(manifests[0])
}

// findBaseInterpreter returns the base Python of the venv at prefix, or "".
func findBaseInterpreter(prefix string) string {
	for line := range strings.Lines(textfile.ReadOptionalFile(filepath.Join(prefix, "pyvenv.cfg"), maxManifestBytes, os.Stat)) {
		key, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(key) != "home" {
			continue
		}
		for _, interpreter := range globPaths(strings.TrimSpace(value), "python3 python pypy3 python3.*") {
			if hasMarker(filepath.Dir(filepath.Dir(fspath.RealPath(interpreter))), "lib*/*py*/os.py") {
				return interpreter
			}
		}
	}
	return ""
}
