package llm

import "testing"

func TestEscapedSecretIsRedacted(t *testing.T) {
	for _, testCase := range []struct{ secret, text, expected string }{
		{"ABSK1a/b+c=", `"ABSK1a\/b\u002Bc\u003d", ABSK1a%2Fb%2bc%3D, ABSK1a/b+c=`, `"[key]", [key], [key]`},
		{`pass"wo\rd<1`, `"pass\"wo\\rd\u003c1"`, `"[key]"`},
		{"pass%25word", "pass%25word", "[key]"},
		{"/leading+1", `a \/leading+1 b`, "a [key] b"},
		{"ABSK1a/b+c=", `ABSK1a\/b ABSK1a%2`, `ABSK1a\/b ABSK1a%2`},
	} {
		assertEqual(t, testCase.text, redactSecret(testCase.text, testCase.secret), testCase.expected)
	}
}
