// Package catalog provides the limits, prices and features of hosted models.
// The data comes from models.dev: a snapshot is embedded in the binary, and
// [Refresh] stores a newer one in the cache directory.
//
// Both are text with one model per line, so that a lookup parses only one line.
package catalog

import (
	_ "embed"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gantry/agent/modelinfo"
)

//go:generate go run ./generate -output snapshot.tsv

//go:embed snapshot.tsv
var embeddedSnapshot string

// maxSnapshotBytes limits the cache file, which normally has less than 100 kB.
const maxSnapshotBytes = 4 << 20

// Model describes a model that supports tool calling.
type Model struct {
	ID              string
	ContextWindow   int              // the input limit in tokens
	MaxOutputTokens int              // zero if unknown
	Price           *modelinfo.Price // nil if unknown
	Reasoning       Reasoning
	SupportsImages  bool
	IsDeprecated    bool
}

// Reasoning identifies the request parameters that enable a model's reasoning.
type Reasoning string

// The values of Reasoning. Budget and adaptive are Claude's thinking types.
const (
	ReasoningUnsupported Reasoning = "none"
	ReasoningDefault     Reasoning = "default"
	ReasoningBudget      Reasoning = "budget"
	ReasoningAdaptive    Reasoning = "adaptive"
)

// Catalog is an immutable set of models.
type Catalog struct {
	// snapshots is ordered newest first. A model that models.dev has removed
	// keeps its embedded entry.
	snapshots []snapshot
}

// Open returns the embedded catalog, combined with the one that Refresh stored
// in cacheDir. It ignores a cache file that is missing, corrupt, in another
// format or older than the embedded snapshot. cacheDir may be empty.
func Open(cacheDir string) Catalog {
	builtInSnapshot := getEmbeddedSnapshot()
	if cachedSnapshot, isValid := readCachedSnapshot(cacheDir); isValid && cachedSnapshot.date >= builtInSnapshot.date {
		return Catalog{[]snapshot{cachedSnapshot, builtInSnapshot}}
	}
	return Catalog{[]snapshot{builtInSnapshot}}
}

// getEmbeddedSnapshot returns the snapshot in the binary. It skips the
// checksum, which a test verifies.
func getEmbeddedSnapshot() snapshot {
	builtInSnapshot, _ := splitSnapshot(embeddedSnapshot)
	return builtInSnapshot
}

// getCachePath returns the path of the refreshed catalog. The file name
// includes the format version, so that releases with different formats never
// overwrite each other's file.
func getCachePath(cacheDir string) string {
	return filepath.Join(cacheDir, "models", "catalog-"+formatVersion+".tsv")
}

func readCachedSnapshot(cacheDir string) (cachedSnapshot snapshot, isValid bool) {
	if cacheDir == "" {
		return snapshot{}, false
	}
	path := getCachePath(cacheDir)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSnapshotBytes {
		return snapshot{}, false
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return snapshot{}, false
	}
	return decodeSnapshot(string(data))
}

// FindModel returns provider's model with the given id. An unlisted id may differ
// from a listed one only by a date suffix. No other similar name matches,
// because its price may differ.
func (c Catalog) FindModel(provider, id string) (model Model, found bool) {
	id = normalizeID(provider, id)
	if model, found = c.findExactModel(provider, id); found {
		return model, true
	}
	undatedID, hasDate := cutDateSuffix(id)
	datedVersions := c.listDatedVersions(provider, undatedID)
	if !hasDate && len(datedVersions) == 1 {
		return datedVersions[0], true
	}
	model, found = c.findExactModel(provider, undatedID)
	if len(datedVersions) > 0 {
		// id is none of the listed versions, and may have another price: for
		// example, gpt-4o-2024-05-13 costs more than gpt-4o.
		model.Price = nil
	}
	return model, found
}

func (c Catalog) listDatedVersions(provider, undatedID string) []Model {
	return slices.DeleteFunc(c.listModelsWithPrefix(provider, undatedID), func(model Model) bool {
		baseID, hasDate := cutDateSuffix(model.ID)
		return !hasDate || baseID != undatedID
	})
}

func (c Catalog) findExactModel(provider, id string) (Model, bool) {
	if !isValidID(id) {
		return Model{}, false
	}
	for _, s := range c.snapshots {
		for line := range s.findLines(provider + "/" + id + "\t") {
			if model, isValid := parseLine(line); isValid {
				return model, true
			}
		}
	}
	return Model{}, false
}

// ListModels returns provider's models that are not deprecated, ordered by ID.
func (c Catalog) ListModels(provider string) []Model {
	return slices.DeleteFunc(c.listModelsWithPrefix(provider, ""), func(model Model) bool { return model.IsDeprecated })
}

func (c Catalog) listModelsWithPrefix(provider, idPrefix string) []Model {
	modelsByID := map[string]Model{}
	for _, s := range slices.Backward(c.snapshots) {
		for line := range s.findLines(provider + "/" + idPrefix) {
			if model, isValid := parseLine(line); isValid {
				modelsByID[model.ID] = model
			}
		}
	}
	return slices.SortedFunc(maps.Values(modelsByID), func(a, b Model) int { return strings.Compare(a.ID, b.ID) })
}

// cutDateSuffix removes a suffix such as -2027-01-05, -20270105 or @20270105.
func cutDateSuffix(id string) (undatedID string, hasDate bool) {
	for _, layout := range []string{"-2006-01-02", "-20060102", "@20060102"} {
		if suffixIndex := len(id) - len(layout); suffixIndex > 0 {
			if _, err := time.Parse(layout, id[suffixIndex:]); err == nil {
				return id[:suffixIndex], true
			}
		}
	}
	return id, false
}
