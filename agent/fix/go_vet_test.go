package fix

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gantry/agent/event"
	"gantry/agent/llm"
	"gantry/agent/mockmodel"
)

// The test runs go vet on a copy of two gantry packages with injected defects.
// They must import only the standard library.
func TestFixesGoVetFindingsInGantrySource(t *testing.T) {
	sourceFiles := fileContents{"go.mod": "module gantry\n\ngo 1.27\n"}
	for _, directory := range []string{"tools/textfmt", "agent/message"} {
		sourcePaths, _ := filepath.Glob(filepath.Join("..", "..", directory, "*.go"))
		for _, sourcePath := range sourcePaths {
			if data, err := os.ReadFile(sourcePath); err != nil {
				t.Fatal(err)
			} else if !strings.HasSuffix(sourcePath, "_test.go") {
				sourceFiles[directory+"/"+filepath.Base(sourcePath)] = string(data)
			}
		}
	}
	fixture := newFixFixture(t, sourceFiles)
	defects := []struct{ path, originalText, defectiveText, finding string }{
		{"tools/textfmt/format.go", "noun string)", "noun strng)", "undefined: strng"},
		{"tools/textfmt/format.go", "func FormatSize(byteCount int64) string {\n", "func FormatSize(byteCount int64) string {\n\tn := 0\n\tn = n\n\t_ = n\n", "self-assignment of n"},
		{"agent/message/message.go", "`json:\"cost\"`", "`json:cost`", "struct field tag `json:cost`"},
	}
	for _, defect := range defects {
		if !strings.Contains(fixture.readFile(defect.path), defect.originalText) {
			t.Fatalf("%s no longer contains %q; inject the defect elsewhere", defect.path, defect.originalText)
		}
		fixture.writeFile(defect.path, strings.Replace(fixture.readFile(defect.path), defect.originalText, defect.defectiveText, 1))
	}
	// The mock model fixes only the defects in its prompt.
	result := fixture.mustRunFix(Request{CheckCommand: "go vet ./..."}, func(req llm.Request) (step mockmodel.Step) {
		for _, defect := range defects {
			if len(req.Messages) == 1 && strings.Contains(req.Messages[0].Text, defect.finding) {
				step = combineSteps(step, newReplaceStep(defect.path, defect.defectiveText, defect.originalText))
			}
		}
		step.Text = "Repaired."
		return step
	})
	fixture.assertRounds("2 → 2", "2 → 0") // round 1 fixes the type error, which exposes another finding
	fixture.assertOutcome(result, event.Answered, "2 → 0")
	for path, text := range sourceFiles {
		fixture.assertFile(path, text)
	}
}
