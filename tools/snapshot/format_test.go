package snapshot

import (
	"reflect"
	"strings"
	"testing"
)

// collectStoredFields adds the exported field names of every struct that gob reaches from t.
func collectStoredFields(t reflect.Type, namesByType map[reflect.Type]string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		collectStoredFields(t.Elem(), namesByType)
	case reflect.Struct:
		var names []string
		for field := range t.Fields() {
			if field.IsExported() {
				names = append(names, field.Name)
				collectStoredFields(field.Type, namesByType)
			}
		}
		namesByType[t] = strings.Join(names, " ")
	}
}

// TestStoredFieldNamesAreUnchanged guards the file format: gob matches fields
// by name and ignores unknown ones, so a rename would silently lose stored
// history. A new field is safe, and must be added to expected.
func TestStoredFieldNamesAreUnchanged(t *testing.T) {
	expected := map[reflect.Type]string{
		reflect.TypeFor[journalRecord](): "Time Step Undo Redo Final Transaction",
		reflect.TypeFor[stepRecord]():    "Turn Changes Warnings HeadMoves Unsaved Uncovered Incomplete Background",
		reflect.TypeFor[undoRecord]():    "ID Turns Left Writes Interrupted",
		reflect.TypeFor[redoRecord]():    "Undo Left Overwrote Interrupted",
		reflect.TypeFor[Turn]():          "ID Session Label Manual",
		reflect.TypeFor[pathChange]():    "Path Before After Command Job Replaced Doubt",
		reflect.TypeFor[fileVersion]():   "Kind Mode ID",
		reflect.TypeFor[operation]():     "Turn Head RunsGit Paths Before Transaction",
		reflect.TypeFor[transaction]():   "ID Undo Redo Writes",
		reflect.TypeFor[entryUpdate]():   "Path Entry",
		reflect.TypeFor[treeEntry]():     "Version Stamp Racy Ignored Generated",
		reflect.TypeFor[fileStamp]():     "Inode Size Modified Changed",
	}
	actual := map[reflect.Type]string{}
	for _, frameValue := range []any{journalRecord{}, operation{}, entryUpdate{}} {
		collectStoredFields(reflect.TypeOf(frameValue), actual)
	}
	for storedType, names := range actual {
		if names != expected[storedType] {
			t.Errorf("%s has the stored fields %q, expected %q", storedType, names, expected[storedType])
		}
	}
}

func TestStoredKindValuesAreUnchanged(t *testing.T) {
	kinds := []fileKind{
		kindAbsent, kindRegular, kindSymlink, kindDirectory, kindIgnored, kindTooLarge,
		kindOverQuota, kindUnreadable, kindSpecial, kindGitData, kindGenerated, kindIndexEntry,
	}
	for expected, actual := range kinds {
		if int(actual) != expected {
			t.Errorf("kind %d has the value %d", expected, actual)
		}
	}
}
