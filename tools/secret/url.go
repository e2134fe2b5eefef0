package secret

import "strings"

// matchURL reports whether the colon at index follows a URL's scheme, and if so
// redacts the credentials in the URL's userinfo.
func (s *scanner) matchURL(index int) bool {
	startOffset := index
	switch followingText := viewAsString(s.text[index:]); {
	case strings.HasPrefix(followingText, "://"):
		startOffset += len("://")
	case strings.HasPrefix(followingText, `:\/\/`): // escaped in JSON
		startOffset += len(`:\/\/`)
	default:
		return false
	}
	// An apostrophe is valid in a password, unless one also opens the URL.
	isQuoted := strings.Contains(takeSuffix(s.readTextBefore(index), func(c byte) bool { return c > ' ' }), "'")
	userinfo := cutUserinfo(takePrefix(s.readTextAfter(startOffset), func(c byte) bool { return isUnquotedByte(c) || c == '\'' && !isQuoted }))
	user, password, _ := strings.Cut(userinfo, ":")
	// A password that equals the user is a default, such as postgres:postgres.
	if len(password) >= 3 && password != user && !isPlaceholder(password, "") && !isVariableName(password) {
		s.addSpan(startOffset+len(user)+1, len(password))
	}
	if isTokenUser(user) && !strings.HasSuffix(s.readTextBefore(index), "ssh") {
		s.addSpan(startOffset, len(user))
	}
	return true
}

// cutUserinfo returns the part before '@' of urlSuffix, a URL without its scheme.
func cutUserinfo(urlSuffix string) string {
	authority := takePrefix(urlSuffix, func(c byte) bool { return c != '/' && c != '?' && c != '#' })
	atSignIndex := strings.LastIndexByte(authority, '@')
	if _, port, hasPort := strings.Cut(authority, ":"); atSignIndex < 0 && hasPort {
		// If the text after ':' is not a port, it starts a password with an unescaped
		// '/', '?' or '#'.
		digits := takePrefix(port, isDigit)
		isPort := len(digits) == len(port) || !isBase64Byte(port[len(digits)]) || isPlaceholder(port, "port") || isVariableName(port)
		if !isPort && authority[0] != '[' {
			atSignIndex = strings.IndexByte(urlSuffix, '@')
		}
	}
	if atSignIndex < 0 || strings.HasPrefix(urlSuffix[atSignIndex:], "@sha256:") { // an image reference, such as docker://image:tag@digest
		return ""
	}
	if user, _, _ := strings.Cut(urlSuffix[:atSignIndex], ":"); strings.ContainsAny(user, ",;|") { // a list such as a URL followed by an email address
		return ""
	}
	return urlSuffix[:atSignIndex]
}

func isTokenUser(user string) bool {
	if len(user) < 10 || !consistsOf(user, func(c byte) bool { return isWordByte(c) || c == '=' || c == '.' && len(user) >= 40 }) || isPlaceholder(user, "") || isVariableName(user) {
		return false
	}
	return hasLetterAndDigit(user) && (len(user) >= 16 || countCaseChanges(user) >= 3) || len(user) >= 20 && !strings.Contains(user, "-")
}

// isQueryPosition reports whether name, which follows precedingText, is a parameter of a URL's query or fragment.
func isQueryPosition(precedingText, name string) bool {
	return strings.HasSuffix(precedingText, "?") || strings.HasSuffix(precedingText, "&") || strings.HasSuffix(precedingText, "&amp;") ||
		strings.HasSuffix(precedingText, "#") && len(precedingText) > 1 && isUnquotedByte(precedingText[len(precedingText)-2]) ||
		strings.HasSuffix(precedingText, `\`) && strings.HasPrefix(name, "u0026")
}

func (s *scanner) matchQueryValue(startOffset int, name string, class nameClass) {
	value := takePrefix(s.readTextAfter(startOffset), func(c byte) bool { return isUnquotedByte(c) && strings.IndexByte("&#),;", c) < 0 })
	if isPlaceholder(value, name) || isVariableName(value) {
		return
	}
	isToken := class == tokenName || hasSuffixFold(name, "sig") || hasSuffixFold(name, "signature")
	if class == passwordName && len(value) >= 4 || isToken && len(value) >= 8 || looksGenerated(value) {
		s.addSpan(startOffset, len(value))
	}
}
