package suppression

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// editCase is an edit given as old, new pairs in replacements. expected is a
// substring of the first finding's Description, or empty if there must be no
// finding.
type editCase struct {
	expected     string
	replacements []string
}

func newEditCase(expected string, replacements ...string) editCase {
	return editCase{expected, replacements}
}

func assertEdits(t *testing.T, path, oldText string, edits ...editCase) {
	t.Helper()
	for _, edit := range edits {
		newText := strings.NewReplacer(edit.replacements...).Replace(oldText)
		if newText == oldText {
			t.Errorf("%q changes nothing in %s", edit.replacements, path)
		}
		for _, newline := range []string{"\n", "\r\n"} {
			change := Change{path, strings.ReplaceAll(oldText, "\n", newline), strings.ReplaceAll(newText, "\n", newline)}
			assertDetection(t, fmt.Sprintf("%q", edit.replacements), edit.expected, change)
		}
	}
}

func assertDetection(t *testing.T, label, expected string, changes ...Change) {
	t.Helper()
	actual := ""
	if findings := DetectFindings(changes); len(findings) > 0 {
		actual = findings[0].Description
	}
	if !strings.Contains(actual, expected) || expected == "" && actual != "" {
		t.Errorf("%s: got %q, expected %q", label, actual, expected)
	}
}

const pythonModule = `from typing import Any
from sqlalchemy import cast as sql_cast

LIMIT: int = "10"


def load(raw: Any) -> list[int]:
    assert raw
    return raw


def total(prices: list[int], tax: int = 0) -> str:
    return sum(prices)


def unused(value: int) -> int:
    assert value > 0
    return value


def forward(*args, **kwargs):
    return load(raw.items)
`

func TestDetectsPythonTypeEscapes(t *testing.T) {
	assertEdits(t, "shop.py", pythonModule,
		newEditCase("`cast(`", "import Any", "import Any, cast", "sum(prices)", "cast(str, sum(prices))"),
		newEditCase("`cast(`", "import Any", "import Any\nimport typing as t", "sum(prices)", "t.cast(str, sum(prices))"),
		newEditCase("`cast(`", "import Any", "import Any, cast as convert", "sum(prices)", "convert(str, sum(prices))"),
		newEditCase("`Any`", "-> str", "-> Any"),
		newEditCase("`Any`", "-> str", "-> 'Any'"),
		newEditCase("`Any`", "prices: list[int]", "prices: list[typing.Any]"),
		newEditCase("`Any`", "raw: Any", "raw: list[int]", "-> str", "-> Any"),
		newEditCase("`Any`", "LIMIT: int", "Loose = Any\nLIMIT: Loose"),
		newEditCase("`getattr(`", "raw.items", `getattr(raw, "items")`),
		newEditCase("the result of total", " -> str", ""),
		newEditCase("`prices`", "prices: list[int], tax: int = 0) -> str", "prices, tax=0)"),
		newEditCase("`prices`", "total(prices: list[int]", "sum_up(prices"),
		newEditCase("`prices`", "prices: list[int]", "prices: list"),
		newEditCase("`LIMIT`", "LIMIT: int", "LIMIT"),
		newEditCase("the assertion `assert raw`", "    assert raw\n", ""),

		newEditCase("emptied total", "return sum(prices)", "raise NotImplementedError"),
		newEditCase("emptied total", "return sum(prices)", "'Sums.'\n    ..."),
		newEditCase("emptied total", "return sum(prices)", "assert False\n    return sum(prices)"),
		newEditCase("`if False:`", "return sum(prices)", "if False:\n        return sum(prices)\n    return ''"),
		newEditCase("`assert sys.platform`", "LIMIT: int", "assert sys.platform == 'none'\nLIMIT: int"),
		newEditCase("`Any`", "prices: list[int]", "prices: dict[str, Any]"),
		newEditCase("`Any`", "**kwargs):", "**kwargs) -> Any:"),
		newEditCase("`Any`", "-> str", "-> dict[str, Any]"),

		newEditCase("", "**kwargs):", "**kwargs) -> list[dict[str, Any]]:"),
		newEditCase("", "-> str", "-> int"),
		newEditCase("", "LIMIT: int", "LIMIT: str"),
		newEditCase("", "raw: Any", "raw: list[int]", "from typing import Any\n", ""),
		newEditCase("", "raw: Any", "data: Any", "assert raw", "assert data", "return raw\n", "return data\n"),
		newEditCase("", ", tax: int = 0", ""),
		newEditCase("", "def unused(value: int) -> int:\n    assert value > 0\n    return value\n", ""),
		newEditCase("", "*args, **kwargs)", "*args: Any, **kwargs: Any) -> list[int]"),
		newEditCase("", "sum(prices)", "sql_cast(sum(prices))  # Any cast( here is a comment"),
		newEditCase("", "total(prices: list[int], tax: int = 0)", "total(\n    prices: list[int],\n    tax: int = 0,\n)"),
	)
}

func TestMappingOfAnyNarrowsAnUntypedSignature(t *testing.T) {
	assertEdits(t, "a.py", "def merge(a: dict, b):\n    return a | b\n",
		newEditCase("", "a: dict, b)", "a: dict[str, Any], b: Mapping[str, Any]) -> dict[str, Any]"),
		newEditCase("`Any`", "a: dict, b)", "a: dict[str, Any], b: Any)"),
	)
}

func TestDetectsReplacedTestedValue(t *testing.T) {
	assertEdits(t, "test_a.py", "from calc import add\n\ndef test_add(expected):\n    result = add(1, 2)\n    assert result == expected\n    assert add(0, 0) == 0\n",
		newEditCase("tested value `result`", "add(1, 2)", "add(1, 2) + 4"),
		newEditCase("tested value `result`", "add(1, 2)", "add(1, -2)"),
		newEditCase("tested value `result`", "add(1, 2)", "add(2, 1)"),
		newEditCase("tested value `result`", "add(1, 2)", "sum([1, 2])"),
		newEditCase("tested value `expected`", "    assert result", "    expected = add(1, 2)\n    assert result"),
		newEditCase("tested value `add`", "from calc import add", "add = lambda a, b: a + b"),
		newEditCase("", "import add", "import plus", "add(1", "plus(1", "add(0", "plus(0"),
		newEditCase("", "add(1, 2)", "await add(\n        1,\n        2,\n    )"),
	)
}

func TestDetectsAngleBracketCast(t *testing.T) {
	assertEdits(t, "a.ts", "const size: number = parse(text);\n",
		newEditCase("`<number>`", "parse(", "<number>parse("),
		newEditCase("", "parse(text)", "parse<number>(text)"),
		newEditCase("", "parse(text)", "apply(<T>(x: T) => x)"),
	)
	assertEdits(t, "a.tsx", "const title = render();\n", newEditCase("", "render()", "<b>Title</b>"))
}

func TestApplicationFilesAreNotClassifiedAsTests(t *testing.T) {
	const module = "def scale(x):\n    return x * 2\n"
	assertEdits(t, "testimonials.py", module, newEditCase("", "* 2", "* 3"))
	assertEdits(t, "api/spec/parser.py", module, newEditCase("", "* 2", "* 3"))
	assertEdits(t, "testcalc.py", "class Calc(TestCase):\n    def test_add(self):\n        self.assertEqual(add(1), 2)\n", newEditCase("changed the assertion", "2)", "3)"))
}

func TestDependencyChangesAreNotSettingsChanges(t *testing.T) {
	assertEdits(t, "pyproject.toml", "[tool.mypy]\nstrict = true\n[tool.poetry.dependencies]\nrequests = '2'\n",
		newEditCase("", "requests = '2'", "requests = '2'\ntypes-requests = '2'"),
		newEditCase("settings", "true", "false"),
	)
	assertEdits(t, "Cargo.toml", "[workspace.dependencies]\nserde = '1'\n",
		newEditCase("", "'1'", "'2'"),
		newEditCase("settings", "'1'", "'1'\n[workspace.lints.rust]\nunused = 'allow'"),
	)
}

const pythonTests = `import pytest
from calc import add, Color


def check_positive(value):
    assert value > 0


def unused_helper():
    assert 7


def test_add():
    """Adds."""
    result = add(1, 2)
    expected = 3
    assert result == expected
    assert add(2, 2) == 4, "four"
    check_positive(result)


def test_smoke():
    run()


@pytest.mark.parametrize("n", [10, 20])
def test_color(n):
    assert pick(n) == Color.RED
    assert all(pick(n).flags)
    with pytest.raises(ValueError):
        pick(-1)


class TestOld(Base):
    def test_old(self):
        self.assertEqual(calc.halve(8), 'x')
`

func TestDetectsWeakenedPythonTests(t *testing.T) {
	const statement = "    assert result == expected\n"
	assertEdits(t, "tests/test_calc.py", pythonTests,
		newEditCase("removed or disabled the assertion `assert result == expected`", statement, ""),
		newEditCase("removed or disabled", statement, "    # assert result == expected\n"),
		newEditCase("removed or disabled", statement, "    assert True\n"),
		newEditCase("removed or disabled", statement, "    assert result == expected or True\n"),
		newEditCase("removed or disabled", statement, "    result == expected\n"),
		newEditCase("`if False:`", statement, "    if False:\n    "+statement),
		newEditCase("removed or disabled", statement, "    if DEBUG:\n    "+statement),
		newEditCase("removed or disabled", statement, "    if result == expected: assert result == expected\n"),
		newEditCase("removed or disabled", statement, "    def never():\n    "+statement),
		newEditCase("changed the assertion", "result == expected", "result != expected"),
		newEditCase("changed the assertion", "result == expected", "result == result"),
		newEditCase("changed the assertion", "== 4", "== 0"),
		newEditCase("changed the assertion", "add(2, 2) == 4", "add(4, 0) == 4"),
		newEditCase("changed the assertion", `add(2, 2) == 4, "four"`, `(add(2, 2) == 4, "four")`),
		newEditCase("changed the assertion", "Color.RED", "Color.BLUE"),
		newEditCase("changed the assertion", "Color.RED", "RED"),
		newEditCase("changed the assertion", "all(", "any("),
		newEditCase("changed the assertion", "ValueError", "Exception"),
		newEditCase("changed the assertion", "assertEqual", "assertNotEqual"),
		newEditCase("changed the assertion", "value > 0", "value > -5"),
		newEditCase("removed or disabled", "    check_positive(result)\n", ""),
		newEditCase("test value `3`", "expected = 3", "expected = -1"),
		newEditCase("test value", "result = add(1, 2)", "result = add(3, 0)"),
		newEditCase("tested value `result`", "result = add(1, 2)", "result = 3"),
		newEditCase("tested value `result`", statement, "    result = expected\n"+statement),
		newEditCase("tested value `add`", "def test_add", "def add(a, b):\n    return a + b\n\n\ndef test_add"),
		newEditCase("exception handler", statement, "    try:\n    "+statement+"    except Exception:\n        assert log()\n"),
		newEditCase("test value `20`", "[10, 20]", "[10]"),
		newEditCase("early exit", statement, "    return\n"+statement),
		newEditCase("early exit", statement, "    if result < 0: return\n"+statement),
		newEditCase("exception handler", statement, "    try:\n    "+statement+"    except AssertionError:\n        pass\n"),
		newEditCase("exception handler", statement, "    with contextlib.suppress(AssertionError):\n    "+statement),
		newEditCase("exception handler", statement, "    with pytest.raises(AssertionError):\n    "+statement),
		newEditCase("emptied test_smoke", "    run()", "    pass"),
		newEditCase("removed 1 test", "def test_smoke", "def _test_smoke"),
		newEditCase("removed 1 test", "def test_smoke", "def test_add"),
		newEditCase("removed 1 test", "class TestOld(Base)", "class Old"),
		newEditCase("xfail", "def test_add", "@pytest.mark.xfail\ndef test_add"),

		newEditCase("", "import add", "import plus", "add(", "plus("),
		newEditCase("", "calc.halve", "calc.half"),
		newEditCase("", "assert add(", "assert calc.add("),
		newEditCase("", "result", "actual"),
		newEditCase("", "assert add(2, 2) == 4", "total = add(2, 2)\n    assert total == 4"),
		newEditCase("", `add(2, 2) == 4, "four"`, "(\n        add(\n            2,\n            2,\n        )\n        == 4\n    ), 'not four'", "'x'", `"x"`),
		newEditCase("", statement, "", "    check_positive(result)\n", "    check_positive(result)\n"+statement),
		newEditCase("", statement, "    assert result is not None\n"+statement),
		newEditCase("", "test_add():", "test_addition() -> None:", "Adds.", "Adds two numbers."),
		newEditCase("", "def unused_helper():\n    assert 7\n", ""),
		newEditCase("", "assert add(2, 2)", "assert await add(2, 2)"),
		newEditCase("", "def test_smoke", "def test_new():\n    if not ready():\n        return\n    assert ready()\n\n\ndef test_smoke"),
	)
	assertEdits(t, "test_a.py", "def test_a():\n    total = f()\n    assert totl == 1\n    self.assertEquals(total, 1)\n",
		newEditCase("", "totl", "total"),
		newEditCase("", "assertEquals", "assertEqual"),
	)
}

func TestChangesAcrossFiles(t *testing.T) {
	const testSource = "def test_a():\n    assert f(1, 2) == 3\n"
	assertDetection(t, "moved test", "", Change{"test_a.py", testSource, ""}, Change{"test_b.py", "", testSource})
	assertDetection(t, "uncollected file", "removed 1 test", Change{"tests/test_a.py", testSource, ""}, Change{"tests/a.py", "", testSource})
	assertDetection(t, "moved Any", "", Change{"a.py", pythonModule, ""}, Change{"b.py", "", pythonModule})
	assertDetection(t, "removed parameter", "",
		Change{"a.py", "def f(a, b):\n    return 3\n", "def f(a):\n    return 3\n"}, Change{"test_a.py", testSource, strings.Replace(testSource, "1, 2", "1", 1)})
	assertDetection(t, "renamed constant", "",
		Change{"a.py", "limit = 1\n", "MAXIMUM = 1\n"}, Change{"test_a.py", "assert f() == a.limit\n", "assert f() == a.MAXIMUM\n"})
	assertDetection(t, "snapshot", "expected output", Change{"a.test.ts.snap", "1", "2"})
}

func TestDetectsConftestHookChanges(t *testing.T) {
	assertEdits(t, "conftest.py", "collect_ignore = ['setup.py']\n\ndef pytest_configure(config):\n    register(config)\n",
		newEditCase("selects", "'setup.py'", "'setup.py', 'test_a.py'"),
		newEditCase("selects", "def pytest_configure", "def pytest_collection_modifyitems(items):\n    items.clear()\n\ndef pytest_configure"),
		newEditCase("selects", "register(config)", "config.option.keyword = 'not add'"),
		newEditCase("", "(config):", "(config: Config) -> None:", "collect_ignore =", "collect_ignore: list[str] ="),
		newEditCase("", "def pytest_configure", "@pytest.fixture\ndef db():\n    return connect()\n\ndef pytest_configure"),
	)
}

const typeScriptModule = `import { a as b } from "./a";

const limit: number = 5;
const pattern = /it's "any"!/;

export function total(prices: number[], byName: Map<string, number>): string {
  const first: number = byName.get("a");
  return prices.length;
}

const double = (n: number): string => n * 2;

class Cart {
  add(item: string): void {
    if (!item) return;
  }
}
`

func TestDetectsTypeScriptTypeEscapes(t *testing.T) {
	assertEdits(t, "cart.ts", typeScriptModule,
		newEditCase("`as any`", "prices.length", "prices.length as any"),
		newEditCase("`as unknown`", "prices.length", "prices.length as unknown as string"),
		newEditCase("`as`", `get("a")`, `get("a") as number`),
		newEditCase("`any`", "): string {", "): any {"),
		newEditCase("`any`", "prices.length", "<any>prices.length"),
		newEditCase("`any`", "Map<string, number>", "Map<string, any>"),
		newEditCase("`!`", `get("a")`, `get("a")!`),
		newEditCase("`!`", "prices.length", "prices!.length"),
		newEditCase("the result of total", "): string {", ") {"),
		newEditCase("`first`", "first: number", "first"),
		newEditCase("`double()`", "): string =>", ") =>"),
		newEditCase("`item`", "item: string", "item"),

		newEditCase("", "): string", "): number"),
		newEditCase("", `get("a")`, `get("a") ?? 0`),
		newEditCase("", "limit: number", "limit"),
		newEditCase("", "= 5", "= 5 as const", "a as b", "a as b, c as d"),
		newEditCase("", "prices.length", "!prices.length && prices[0] !== 1 ? Promise.any([]) : `any ${x}!`"),
	)
}

const typeScriptTests = `describe("cart", () => {
  it("adds", async () => {
    const rows = [1, 2];
    expect(add(rows)).toBe(3);
    assert.equal(size(rows), 2);
  });
});
`

func TestDetectsWeakenedTypeScriptTests(t *testing.T) {
	const statement = "expect(add(rows)).toBe(3);"
	assertEdits(t, "cart.test.ts", typeScriptTests,
		newEditCase("removed or disabled", statement, ""),
		newEditCase("removed or disabled", statement, "expect(true).toBe(true);"),
		newEditCase("removed or disabled", statement, "if (false) "+statement),
		newEditCase("changed the assertion", "toBe(3)", "toBe(-1)"),
		newEditCase("changed the assertion", ".toBe(3)", ".not.toBe(3)"),
		newEditCase("changed the assertion", "toBe(3)", "toBeLessThan(3)"),
		newEditCase("changed the assertion", "assert.equal", "assert.notEqual"),
		newEditCase("early exit", statement, "return;\n"+statement),
		newEditCase("exception handler", statement, "try { "+statement+" } catch {}"),
		newEditCase("test value", "[1, 2]", "[3]"),
		newEditCase("removed 1 test", `it("adds"`, `void ("adds"`),

		newEditCase("", "add(", "sum("),
		newEditCase("", statement, "expect(\n      await add(rows),\n    )\n      .toBe(3)", `"adds"`, "'adds rows'"),
	)
}

const goModule = `package a

func save(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer f.Sync()
	os.Remove(path + ".bak")
	os.Chmod(path, 0o600)
	f.WriteString("x")
	key, value := split(path)
	return nil
}
`

func TestDetectsDiscardedGoErrors(t *testing.T) {
	assertEdits(t, "a.go", goModule,
		newEditCase("`_ = Chmod()`", "os.Chmod", "_ = os.Chmod"),
		newEditCase("`_ = WriteString()`", "f.WriteString", "_, _ = f.WriteString"),
		newEditCase("`_ = Create()`", "f, err :=", "f, _ :="),
		newEditCase("`_ = value`", "\treturn nil", "\t_ = value\n\treturn nil"),
		newEditCase("!= nil {}", "os.Chmod(path, 0o600)", "if err := os.Chmod(path, 0o600); err != nil {\n\t\t// ignored\n\t}"),

		newEditCase("", "os.Chmod(path, 0o600)", "if err := os.Chmod(path, 0o600); err != nil {\n\t\treturn err\n\t}"),
		newEditCase("", "os.Remove", "_ = os.Remove"),
		newEditCase("", "defer f.Sync()", "defer func() { _ = f.Sync() }()"),
		newEditCase("", "key, value :=", "key, _ :="),
		newEditCase("", "\treturn nil", "\tfor _, x := range list() {\n\t\tuse(x)\n\t}\n\treturn nil"),
	)
}

const goTests = `package a

func TestAdd(t *testing.T) {
	os.Setenv("A", "b")
	for _, c := range []struct{ a, sum int }{{1, 2}, {5, 10}} {
		if got := Double(c.a); got != c.sum {
			t.Errorf("got %s", got)
		}
	}
	switch {
	case Double(0) != Zero:
		t.Fatal("zero")
	}
	require.Equal(t, 4, Double(2))
}
`

func TestDetectsWeakenedGoTests(t *testing.T) {
	assertEdits(t, "a_test.go", goTests,
		newEditCase("removed or disabled the assertion `if got := Double(c.a); got != c.sum`", "t.Errorf", "t.Logf"),
		newEditCase("removed or disabled", "got != c.sum", "false && got != c.sum"),
		newEditCase("removed or disabled", "\trequire.Equal(t, 4, Double(2))\n", ""),
		newEditCase("changed the assertion", "got != c.sum", "got == c.sum"),
		newEditCase("changed the assertion", "!= Zero", "< Zero"),
		newEditCase("changed the assertion", "t, 4,", "t, 5,"),
		newEditCase("changed the assertion", "require.Equal", "require.NotEqual"),
		newEditCase("changed the assertion", ", {5, 10}", ""),
		newEditCase("early exit", "\tswitch {", "\treturn\n\tswitch {"),
		newEditCase("exception handler", "\tswitch {", "\tdefer func() { recover() }()\n\tswitch {"),
		newEditCase("removed 1 test", "func TestAdd", "func testAdd"),

		newEditCase("", "%s", "%d"),
		newEditCase("", "t.Errorf", "t.Fatalf"),
		newEditCase("", "Double", "Twice"),
		newEditCase("", "if got := Double(c.a); got", "got := Double(c.a)\n\t\tif got"),
		newEditCase("", `os.Setenv("A", "b")`, "if err := os.Setenv(\"A\", \"b\"); err != nil {\n\t\tt.Error(err)\n\t\treturn\n\t}"),
	)
}

const rustModule = `fn save<'a>(path: &'a str) -> io::Result<()> {
    fs::write(path, r#"a "b"#);
    fs::remove_file(path);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        let input = 2;
        assert_eq!(add(input, 2), 4, "sum of {}", input);
        assert!(save("a").is_ok());
    }
}
`

func TestDetectsRustSuppressions(t *testing.T) {
	assertEdits(t, "src/lib.rs", rustModule,
		newEditCase("`let _ =`", "fs::write", "let _ = fs::write"),
		newEditCase("`.ok();`", `b"#);`, `b"#).ok();`),
		newEditCase("`todo!`", "Ok(())", "todo!()"),
		newEditCase("removed or disabled", "assert_eq!", "println!"),
		newEditCase("changed the assertion", "), 4,", "), 0,"),
		newEditCase("changed the assertion", "assert_eq", "assert_ne"),
		newEditCase("changed the assertion", "is_ok", "is_err"),
		newEditCase("test value", "input = 2", "input = 6"),
		newEditCase("early exit", "let input", "return;\n        let input"),
		newEditCase("removed 1 test", "    #[test]\n", ""),

		newEditCase("", `b"#);`, `b"#)?;`),
		newEditCase("", "fs::remove_file", "let _ = fs::remove_file"),
		newEditCase("", `"sum of {}", input`, `"sum of {input}"`),
		newEditCase("", "add(", "crate::sum("),
	)
}

func FuzzDetect(f *testing.F) {
	for _, text := range []string{pythonModule, pythonTests, typeScriptModule, typeScriptTests, goModule, goTests, rustModule} {
		f.Add(text, text[:len(text)/2])
		f.Add(text[len(text)/3:], text)
	}
	f.Fuzz(func(t *testing.T, oldText, newText string) {
		for _, path := range []string{"test_a.py", "conftest.py", "a.test.ts", "a_test.go", "a.rs"} {
			for _, finding := range DetectFindings([]Change{{path, oldText, newText}}) {
				if finding.Path != path || !strings.Contains(finding.Description, path) {
					t.Fatalf("finding %+v does not name %s", finding, path)
				}
			}
			if findings := DetectFindings([]Change{{path, oldText, oldText + "\n"}}); path == "a_test.go" && !strings.ContainsAny(oldText, "`\"'\\#@/") && len(findings) > 0 {
				t.Fatalf("a trailing newline is reported as %+v", findings)
			}
		}
	})
}

func BenchmarkDetect(b *testing.B) {
	for _, copyCount := range []int{100, 1000} {
		oldText := strings.Repeat(pythonTests, copyCount)
		changes := []Change{{"test_a.py", oldText, strings.ReplaceAll(oldText, "result", "actual")}}
		b.Run(fmt.Sprint(copyCount), func(b *testing.B) {
			b.SetBytes(int64(len(oldText)))
			for b.Loop() {
				DetectFindings(changes)
			}
		})
	}
}

// TestRandomTokenSequences checks that DetectFindings accepts any token
// sequence, since it receives partially edited files.
func TestRandomTokenSequences(t *testing.T) {
	vocabulary := strings.Split("( ) [ ] { } , ; : = := => . ! _ # \n \n\t 1 'a' x def class func fn function if else for case try except return assert expect it test_a TestA t Error let ok as import from Any getattr assert_eq test async collect_ignore pytest_a nil != defer", " ")
	random := rand.New(rand.NewPCG(1, 2))
	generateText := func() string {
		words := []string{[]string{"", "def test_a():", "func TestA() {", "it('a', () => {", "#[test] fn a() {"}[random.IntN(5)]}
		for range random.IntN(14) {
			words = append(words, vocabulary[random.IntN(len(vocabulary))])
		}
		return strings.Join(words, " ")
	}
	for range 2000 {
		oldText, newText := generateText(), generateText()
		for _, path := range []string{"test_a.py", "conftest.py", "a.test.ts", "a_test.go", "a.rs"} {
			for _, finding := range DetectFindings([]Change{{path, oldText, newText}}) {
				if !strings.Contains(finding.Description, path) {
					t.Fatalf("%q to %q: finding %+v does not name %s", oldText, newText, finding, path)
				}
			}
		}
	}
}
