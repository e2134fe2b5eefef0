package secret

import (
	"encoding/base64"
	"strings"
	"sync"
)

// tokenFormat describes an access token with a fixed prefix. The prefix is not
// redacted, so that the model can identify the token's kind.
type tokenFormat struct {
	prefix    string
	minLength int // minimum length of the part after prefix
	// isAmbiguous is true if ordinary identifiers also start with prefix, so that
	// the token must look random.
	isAmbiguous bool
}

// separatedFormats are the formats whose prefix ends in '_' or '-'.
var separatedFormats = [...]tokenFormat{
	{"ghp_", 20, false}, {"gho_", 30, false}, {"ghu_", 30, false}, {"ghs_", 30, false}, {"ghr_", 30, false}, {"github_pat_", 30, false},
	{"glpat-", 20, false}, {"glrt-", 20, false}, {"gldt-", 20, false},
	{"xoxb-", 20, false}, {"xoxp-", 20, false}, {"xoxa-", 20, false}, {"xoxs-", 20, false}, {"xapp-", 30, true},
	{"sk_live_", 16, false}, {"rk_live_", 16, false}, {"sk_test_", 24, true}, {"whsec_", 24, true},
	{"sk-ant-", 24, false}, {"sk-proj-", 24, false}, {"sk-", 32, true}, {"xai-", 40, true}, {"gsk_", 40, true}, {"hf_", 30, true}, {"tvly-", 24, true},
	{"npm_", 36, true}, {"pypi-", 50, true}, {"dckr_pat_", 24, false}, {"dop_v1_", 40, false}, {"shpat_", 32, false},
	{"GOCSPX-", 24, false}, {"AGE-SECRET-KEY-", 50, false},
}

// getFormatIndex returns separatedFormats grouped by the byte before the
// prefix's separator.
var getFormatIndex = sync.OnceValue(func() *[256][]tokenFormat {
	var index [256][]tokenFormat
	for _, format := range separatedFormats {
		key := format.prefix[len(format.prefix)-2]
		index[key] = append(index[key], format)
	}
	return &index
})

// matchSeparatedToken redacts a token whose prefix ends with the separator at index.
func (s *scanner) matchSeparatedToken(index int) {
	startOffset := index + 1
	for _, format := range getFormatIndex()[s.text[index-1]] {
		if !strings.HasSuffix(s.readTextBefore(startOffset), format.prefix) || !s.isWordStart(startOffset-len(format.prefix)) {
			continue
		}
		value := takePrefix(s.readTextAfter(startOffset), isWordByte)
		if len(value) >= format.minLength && !isPlaceholder(value, "") && !isVariableName(value) && (!format.isAmbiguous || countCaseChanges(value) >= len(value)/5) {
			s.addSpan(startOffset, len(value))
		}
	}
}

// findUnseparatedTokens redacts AWS and Google keys, JSON Web Tokens, Slack webhooks and private keys in base64.
func (s *scanner) findUnseparatedTokens() {
	// Each literal starts with a byte that is rare in text, which keeps the search fast.
	for _, literal := range [...]string{"AKIA", "ASIA", "AIza", "Jhb", "LS0tLS1CRUdJTi", "k.com/services/"} {
		for index := s.findLiteral(literal, 0); index >= 0; index = s.findLiteral(literal, index+1) {
			startOffset := index + len(literal)
			if value := s.cutToken(literal, index, s.readTextAfter(startOffset)); value != "" && !isPlaceholder(value, "") {
				s.addSpan(startOffset, len(value))
			}
		}
	}
}

// cutToken returns the secret at the start of remainder, which follows the literal at index, or "".
func (s *scanner) cutToken(literal string, index int, remainder string) string {
	switch literal {
	case "AKIA", "ASIA":
		value := takePrefix(remainder, isBase64Byte)
		value, _, _ = strings.Cut(value, "/") // in X-Amz-Credential, a scope follows the key ID
		if len(value) == 16 && s.isWordStart(index) && consistsOf(value, isAlphanumeric) && !containsByte(value, isLower) && !strings.HasSuffix(value, "EXAMPLE") {
			return value
		}
	case "AIza":
		if value := takePrefix(remainder, isWordByte); len(value) == 35 && s.isWordStart(index) {
			return value
		}
	case "Jhb": // part of eyJhbGci, the base64 of {"alg" that starts a JSON Web Token
		value := takePrefix(remainder, func(c byte) bool { return isWordByte(c) || c == '.' })
		if value = strings.TrimRight(value, "."); strings.HasSuffix(s.readTextBefore(index), "ey") && strings.Count(value, ".") == 2 && strings.Contains(value, ".ey") {
			return value
		}
	case "k.com/services/":
		value := takePrefix(remainder, func(c byte) bool { return isAlphanumeric(c) || c == '/' })
		if strings.HasSuffix(s.readTextBefore(index), "hooks.slac") && len(value) >= 30 {
			return value
		}
	default: // the base64 of -----BEGIN
		value := takePrefix(remainder, isBase64Byte)
		header, _ := base64.StdEncoding.DecodeString(literal + value[:min(len(value), 38)]) // on error, header contains the bytes decoded so far
		if strings.Contains(string(header), "PRIVATE KEY") {
			return value
		}
	}
	return ""
}

// isWordStart reports whether index is not preceded by a letter or digit, other
// than the end of an escape sequence such as \n or %3D.
func (s *scanner) isWordStart(index int) bool {
	text := s.text
	return index == 0 || !isAlphanumeric(text[index-1]) || index >= 2 && text[index-2] == '\\' || index >= 3 && text[index-3] == '%'
}
