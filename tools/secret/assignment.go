package secret

import (
	"slices"
	"strings"
)

// matchAssignment redacts a literal after the ':' or '=' at index, if the name before it marks a secret.
func (s *scanner) matchAssignment(index int) {
	precedingText := s.readTextBefore(index)
	textBeforeName := precedingText[:len(precedingText)-len(takeSuffix(precedingText, isBlank))]
	hasLeadingBlank := len(textBeforeName) < len(precedingText)
	textBeforeName = textBeforeName[:len(textBeforeName)-len(takeSuffix(textBeforeName, func(c byte) bool { return isQuote(c) || c == '\\' || c == ']' }))]
	name := takeSuffix(textBeforeName, isWordByte)
	class := classifyName(name)
	if class == ordinaryName {
		return
	}
	textBeforeName = textBeforeName[:len(textBeforeName)-len(name)]
	separator := s.text[index]
	if separator == '=' && !hasLeadingBlank && isQueryPosition(textBeforeName, name) {
		s.matchQueryValue(index+1, name, class)
		return
	}
	if class == parameterName {
		return
	}

	startOffset := index + 1
	if startOffset < len(s.text) && (s.text[startOffset] == '>' && separator == '=' || s.text[startOffset] == '=' && separator == ':') {
		startOffset++
	}
	paddingLength := len(takePrefix(viewAsString(s.text[startOffset:min(startOffset+maxLookbehind/4, len(s.text))]), isBlank))
	startOffset += paddingLength
	remainder := s.readTextAfter(startOffset)
	if annotationLength := measureTypeAnnotation(remainder); separator == ':' && annotationLength > 0 {
		startOffset, remainder, separator = startOffset+annotationLength, remainder[annotationLength:], '='
	}
	var quote string // the opening quote, with any backslashes that escape it
	if unescapedText := strings.TrimLeft(remainder, `\`); unescapedText != "" && isQuote(unescapedText[0]) {
		quote = remainder[:len(remainder)-len(unescapedText)+1]
	}
	startOffset, remainder = startOffset+len(quote), remainder[len(quote):]
	parsedAssignment := assignment{name: name, class: class, separator: separator, isCompact: !hasLeadingBlank && paddingLength == 0}
	switch {
	case class == authorizationName:
		s.matchAuthorization(startOffset, remainder)
	case quote != "":
		if value, isClosed := cutQuotedValue(remainder, quote); isClosed && !isCodeBetweenStrings(value) && parsedAssignment.isSecretLiteral(value) {
			s.addSpan(startOffset, len(value))
		}
	default:
		if value := parsedAssignment.cutUnquotedValue(remainder); parsedAssignment.isSecretWord(value) {
			s.addSpan(startOffset, len(value))
		}
	}
}

// measureTypeAnnotation returns the length of a prefix of text such as `str = `
// that precedes a string literal, or 0 if there is none.
func measureTypeAnnotation(text string) int {
	for _, prefix := range [...]string{"str = ", "string = ", "String = ", "&str = "} {
		if remainder, found := strings.CutPrefix(text, prefix); found && remainder != "" && isQuote(remainder[0]) {
			return len(prefix)
		}
	}
	return 0
}

// isCodeBetweenStrings reports whether text, which lies between two quotes, is
// code between two string literals, like +value+ in "password="+value+"&".
func isCodeBetweenStrings(text string) bool {
	if text == "" {
		return true
	}
	firstByte, lastByte := text[0], text[len(text)-1]
	if strings.IndexByte("+.,", firstByte) >= 0 && strings.IndexByte("+., ", lastByte) >= 0 {
		return true
	}
	return strings.IndexByte(" ,)]};:", firstByte) >= 0 && !mixesCharacterClasses(text)
}

// cutQuotedValue returns the text before the closing quote, which must be on the same line.
func cutQuotedValue(text, quote string) (value string, isClosed bool) {
	for i := 0; i < len(text) && text[i] != '\n' && text[i] != '\r'; i++ {
		switch {
		case strings.HasPrefix(text[i:], quote):
			return text[:i], true
		case text[i] == '\\' && i+1 < len(text) && text[i+1] >= ' ':
			i++
		case text[i] == '"' && (len(quote) > 1 || i+1 == len(text) || strings.IndexByte(",:}]", text[i+1]) >= 0):
			return "", false // the end of an enclosing JSON string
		}
	}
	return "", false
}

// assignment is a secret's name and the syntax that separates it from a value.
type assignment struct {
	name      string
	class     nameClass
	separator byte
	isCompact bool // no blank surrounds the separator
}

// isSecretLiteral reports whether value, which the caller knows to be a literal
// rather than code, is a secret.
func (a assignment) isSecretLiteral(value string) bool {
	if len(value) < 4 || strings.HasPrefix(value, `\u`) || isPlaceholder(value, a.name) || isVariableName(value) || isSecretLocation(value) || isVersionOrValidationRule(value) {
		return false
	}
	if strings.Contains(value, " ") {
		// A value with spaces is a passphrase, unless it resembles a message or a
		// label.
		isMessage := isUpper(value[0]) && !containsByte(value, isDigit) || strings.ContainsAny(value, ":,%") || containsFold(value, "pass")
		return a.class == passwordName && a.separator == '=' && !isMessage
	}
	switch a.class {
	case passwordName:
		// A translation file has entries such as "password": "Kennwort".
		isLabel := a.separator == ':' && !containsByte(value[1:], func(c byte) bool { return c < 0x80 && !isLower(c) }) && !isLower(value[0])
		return !isLabel
	case tokenName:
		return isTokenLiteral(value, a.name)
	}
	return looksGenerated(value) || containsFold(a.name, "password") && len(value) >= 6 && hasLetterAndDigit(value) && consistsOf(value, isUnquotedByte)
}

// isTokenLiteral reports whether value, assigned to a tokenName, is a credential rather than a lexer's token or a test fixture such as "access-123".
func isTokenLiteral(value, name string) bool {
	if len(value) < 8 || isNumber(value) {
		return false
	}
	if hasLetterAndDigit(value) && (countCaseChanges(value) >= 2 || len(takeSuffix(value, isDigit)) >= 4 || !strings.ContainsAny(value, "-_")) {
		return true
	}
	// Signing secrets are often user-chosen, so they can be phrases.
	isPhrase := strings.ContainsAny(value, "-_.:") || countCaseChanges(value) > 0 && countCaseChanges(value) <= len(value)/4
	return len(value) >= 12 && (!isPhrase || containsFold(name, "secret") && !hasFixtureWord(value))
}

func hasFixtureWord(value string) bool {
	return containsAnyFold(value, "test", "fake", "mock", "dummy", "synthetic", "fixture", "example")
}

// cutUnquotedValue returns the unquoted value at the start of text, or "" if the
// following text shows that it is part of an expression.
func (a assignment) cutUnquotedValue(text string) string {
	value := takePrefix(text, func(c byte) bool { return isUnquotedByte(c) && c != ';' && c != ',' })
	remainder := text[len(value):]
	if a.isCompact && a.separator == '=' {
		if strings.HasPrefix(remainder, ",") && !looksGenerated(value) { // a keyword argument in a call, such as f(token=x, y)
			return ""
		}
		firstValue, nextField, _ := strings.Cut(value, "&")
		if strings.HasPrefix(nextField[len(takePrefix(nextField, isWordByte)):], "=") { // a URL-encoded form, such as token=x&scope=y
			return firstValue
		}
		return value
	}
	remainder = remainder[len(takePrefix(remainder, isBlank)):]
	if remainder == "" || strings.IndexByte("\r\n#\"'\\", remainder[0]) >= 0 {
		return value
	}
	return ""
}

// isSecretWord reports whether value, which has no quotes and so may be code, is a secret.
func (a assignment) isSecretWord(value string) bool {
	if len(value) < 6 || strings.ContainsAny(value, "()[]{}") || strings.IndexByte("*&!=:-", value[0]) >= 0 && !looksGenerated(value) || !a.isSecretLiteral(value) {
		return false
	}
	isEnvironment := a.isCompact && a.separator == '=' && !containsByte(a.name, isLower)
	if isEnvironment || looksGenerated(value) && !strings.Contains(value, ".") {
		return true
	}
	switch {
	case a.isCompact && a.separator == ':', strings.Contains(value, "::"), strings.Contains(value, "?."), strings.ContainsAny(value[len(value)-1:], ".:?"):
		return false
	case consistsOf(value, isLower):
		// A lowercase word is a password in YAML or a properties file. With blanks
		// around '=', it is as likely to be a variable.
		return a.class == passwordName && len(value) >= 8 && (a.separator == ':' || a.isCompact) && !strings.HasSuffix(value, "password")
	case consistsOf(value, func(c byte) bool { return isAlphanumeric(c) || c == '_' || c == '.' }):
		// The value is an identifier, unless digits make it look like hunter2 or
		// s3cr3t.
		return containsByte(value, isDigit) && !strings.Contains(value, ".") && !isNumber(value) && !strings.HasPrefix(value, "0x") &&
			(countCaseChanges(value) >= 3 || a.class == passwordName && !containsFold(value, "pass") && !containsFold(value, "64") || len(takeSuffix(value, isDigit)) >= 3)
	}
	return consistsOf(value, func(c byte) bool { return c < 0x80 }) && !isNumber(value)
}

// matchAuthorization redacts the credentials in text, the value of an Authorization header that begins at startOffset.
func (s *scanner) matchAuthorization(startOffset int, text string) {
	scheme := takePrefix(text, isLetter)
	hasScheme := strings.HasPrefix(text[len(scheme):], " ") &&
		slices.ContainsFunc([]string{"basic", "bearer", "token", "apikey", "negotiate"}, func(knownScheme string) bool { return strings.EqualFold(knownScheme, scheme) })
	if hasScheme {
		startOffset, text = startOffset+len(scheme)+1, text[len(scheme)+1:]
	}
	value := takePrefix(text, func(c byte) bool { return isUnquotedByte(c) && strings.IndexByte(",;)", c) < 0 })
	if isPlaceholder(value, "") || isVariableName(value) || strings.ContainsAny(value, "([{") {
		return
	}
	if looksGenerated(value) || hasScheme && len(value) >= 8 && (countCaseChanges(value) > 0 || containsByte(value, isDigit) || len(value) >= 16 && !hasFixtureWord(value)) {
		s.addSpan(startOffset, len(value))
	}
}

func (s *scanner) findPasswordElements() {
	const tagEnd = "word>"
	for index := s.findLiteral(tagEnd, 0); index >= 0; index = s.findLiteral(tagEnd, index+1) {
		startOffset := index + len(tagEnd)
		precedingText := s.readTextBefore(startOffset - 1)
		name := takeSuffix(precedingText, isWordByte)
		if !strings.HasSuffix(precedingText[:len(precedingText)-len(name)], "<") || classifyName(name) != passwordName {
			continue
		}
		remainder := s.readTextAfter(startOffset)
		value := takePrefix(remainder, isUnquotedByte)
		if strings.HasPrefix(remainder[len(value):], "</") && (assignment{name: name, class: passwordName}).isSecretLiteral(value) {
			s.addSpan(startOffset, len(value))
		}
	}
}
