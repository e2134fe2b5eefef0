package secret

import (
	"path/filepath"
	"slices"
	"strings"
)

// isPlaceholder reports whether value is a variable reference, a format verb, a
// mask, or consists of common words and words of name, as "your-api-key" does.
func isPlaceholder(value, name string) bool {
	if value == "" || isReference(value) || consistsOf(value, func(c byte) bool { return c == 'x' || c == 'X' || c < 0x80 && !isAlphanumeric(c) }) {
		return true
	}
	if !consistsOf(value, func(c byte) bool { return isLetter(c) || strings.IndexByte("_-.:#| ", c) >= 0 }) {
		return false
	}
	for value != "" {
		var word string
		word, value = cutWord(value)
		if word != "" && !isCommonWord(word) && !containsFold(name, word) {
			return false
		}
	}
	return true
}

// isVariableName reports whether value has the form of DB_PASSWORD.
func isVariableName(value string) bool {
	return strings.Contains(value, "_") && consistsOf(value, func(c byte) bool { return isUpper(c) || c == '_' })
}

// mixesCharacterClasses reports whether value has both letter cases, a digit and a symbol, as password
// policies require. The symbols that enclose a reference, as in $(Base64Secret), do not count.
func mixesCharacterClasses(value string) bool {
	return len(value) >= 8 && containsByte(value, isUpper) && containsByte(value, isLower) && containsByte(value, isDigit) &&
		strings.ContainsAny(strings.Trim(value, "$%#@<>[]{}()"), "!#$%&*()<>?@[]^{}") && !containsAny(value, " ", "://")
}

func isReference(value string) bool {
	if containsAny(value, Placeholder, "${", "{{", "...", "…", "***", "•••", "xxxxxx", "XXXXXX", "EXAMPLEKEY") {
		return true
	}
	if mixesCharacterClasses(value) || len(value) >= 12 && countCaseChanges(value) >= max(4, len(value)/4) {
		return false // a generated password can contain the reference syntax below by chance
	}
	if containsAny(value, "$(", "#{", "%(", "%s", "%v", "%d", "%q", "`+") {
		return true
	}
	firstByte, lastByte := value[0], value[len(value)-1]
	switch firstByte {
	case '$':
		name := value[1:]
		looksLikePassword := containsByte(name, isLower) && containsByte(name, isDigit)
		return len(name) <= 2 || consistsOf(name, isWordByte) && !looksLikePassword || strings.HasPrefix(name, "env:")
	case '%', '@':
		return lastByte == firstByte
	case '<', '[', '{', '(':
		return strings.ContainsAny(value, ">]})")
	}
	// Match an interpolated string, such as "key-{suffix}".
	_, field, _ := strings.Cut(value, "{")
	return strings.HasPrefix(field[len(takePrefix(field, func(c byte) bool { return isLetter(c) || c == '_' || c == '.' })):], "}")
}

// cutWord splits the first word off an identifier in snake, kebab or camel case. Digits are separators.
func cutWord(identifier string) (word, remainder string) {
	wordLength := len(takePrefix(identifier, isUpper))
	if wordLength <= 1 {
		wordLength += len(takePrefix(identifier[wordLength:], isLower))
	} else if wordLength < len(identifier) && isLower(identifier[wordLength]) {
		wordLength--
	}
	return identifier[:wordLength], identifier[max(wordLength, 1):]
}

const commonWords = " a abc access admin an and api apikey app auth bad bar basic baz bearer blah change changeit changeme client confirm correct credentials current" +
	" database db default demo dev development disabled do dummy email empty enabled enter env example expired fake false field foo foobar for forgot" +
	" goes guest hashed here hidden id in incorrect input insecure insert invalid is jwt key local localhost login masked me missing mock must my mypass" +
	" mypassword mysecret mysql mytoken name needed new newpass newpassword nil no none not null oauth of off old on only optional or other pass" +
	" passphrase passwd password personal placeholder plain please postgres private prod production proxy put pw pwd redacted redis refresh removed" +
	" replace required reset root sample secret secure session set sk some string str test testing testpass testpassword text the this to todo token true" +
	" undefined unknown unset unused use user username valid value with wrong wrongpass wrongpassword x xx xxx xyz yes your yourpassword "

func isCommonWord(word string) bool {
	var buffer [20]byte
	if len(word) > len(buffer)-2 {
		return false
	}
	paddedWord := append(buffer[:0], ' ')
	for i := range len(word) {
		paddedWord = append(paddedWord, word[i]|0x20)
	}
	return strings.Contains(commonWords, viewAsString(append(paddedWord, ' ')))
}

// isSecretLocation reports whether value is a file path, a URL or another address of a secret.
func isSecretLocation(value string) bool {
	if mixesCharacterClasses(value) {
		return false
	}
	prefixes := []string{"./", "../", "~/", "arn:", "urn:", "unix:", "env:", "file:", "vault:", "projects/"}
	extensions := []string{".json", ".txt", ".pem", ".key", ".yaml", ".yml", ".toml", ".html", ".crt", ".sock"}
	if hasAnyPrefix(value, prefixes...) || slices.Contains(extensions, filepath.Ext(value)) {
		return true
	}
	// A leading slash indicates a path, unless the value is base64.
	isBase64 := len(value) >= 32 && consistsOf(value, isBase64Byte) && countCaseChanges(value) > len(value)/4
	return strings.HasPrefix(value, "/") && !isBase64 || strings.Contains(value, "://") || strings.Contains(value, `:\`)
}

// countCaseChanges counts the positions in value where a letter adjoins a
// digit, or an uppercase letter follows a lowercase one.
func countCaseChanges(value string) (changeCount int) {
	for i := 1; i < len(value); i++ {
		previousByte, currentByte := value[i-1], value[i]
		if isLower(previousByte) && isUpper(currentByte) || isLetter(previousByte) && isDigit(currentByte) || isDigit(previousByte) && isLetter(currentByte) {
			changeCount++
		}
	}
	return changeCount
}

func hasLetterAndDigit(value string) bool {
	return containsByte(value, isLetter) && containsByte(value, isDigit)
}

// looksGenerated reports whether value resembles the output of a random generator rather than an identifier.
func looksGenerated(value string) bool {
	return len(value) >= 16 && !strings.Contains(value, " ") && hasLetterAndDigit(value) && countCaseChanges(value) >= max(4, len(value)/8)
}

// isVersionOrValidationRule reports whether value is a dependency's version range or a form's validation rule.
func isVersionOrValidationRule(value string) bool {
	version := strings.TrimLeft(value, "^~<>=")
	return strings.Count(version, ".") >= 2 && isNumber(version) || hasAnyPrefix(value, "required|", "nullable|")
}

// isNumber reports whether value is a number, a version, a date or an IPv4 address.
func isNumber(value string) bool {
	return consistsOf(value, func(c byte) bool { return isDigit(c) || strings.IndexByte(".-_:,", c) >= 0 })
}
