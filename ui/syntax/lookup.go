package syntax

import (
	"cmp"
	"path/filepath"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

// Language is a lexer. The zero Language is plain text.
type Language struct{ lexer chroma.Lexer }

// LanguageForFile returns the language for path, based only on its file name.
func LanguageForFile(path string) Language {
	name := filepath.Base(path)
	lexer := loadLexerIndex().findByFilename(name)
	if lexer == nil {
		lexer = loadLexerIndex().findByFilename(strings.ToLower(name))
	}
	return newLanguage(lexer)
}

// LanguageForName returns the language for a code fence's info string, such as
// "go", "Python", "rs" or "main.c".
func LanguageForName(name string) Language {
	if name == "" {
		return Language{}
	}
	index, lowerName := loadLexerIndex(), strings.ToLower(name)
	if lexer := cmp.Or(index.lexersByName[lowerName], index.lexersByPattern["*."+lowerName]); lexer != nil {
		return newLanguage(lexer)
	}
	return LanguageForFile(name)
}

func newLanguage(lexer chroma.Lexer) Language {
	if lexer == nil || lexer.Config().Name == "plaintext" {
		return Language{}
	}
	return Language{lexer}
}

// lexerIndex finds a lexer in a few map lookups. It replaces Chroma's Match,
// which tries every pattern of every lexer with a dozen suffixes.
type lexerIndex struct {
	lexersByName    map[string]chroma.Lexer
	lexersByPattern map[string]chroma.Lexer
	globs           []string // patterns that are neither a file name nor *.extension
}

var loadLexerIndex = sync.OnceValue(func() *lexerIndex {
	index := &lexerIndex{lexersByName: map[string]chroma.Lexer{}, lexersByPattern: map[string]chroma.Lexer{}}
	for _, lexer := range lexers.All() {
		config := lexer.Config()
		index.lexersByName[strings.ToLower(config.Name)] = lexer
		for _, alias := range config.Aliases {
			if alias = strings.ToLower(alias); index.lexersByName[alias] == nil {
				index.lexersByName[alias] = lexer
			}
		}
		for _, pattern := range config.Filenames {
			previousLexer := index.lexersByPattern[pattern]
			if previousLexer == nil && strings.ContainsAny(strings.TrimPrefix(pattern, "*."), "*?[") {
				index.globs = append(index.globs, pattern)
			}
			if previousLexer == nil || getPriority(lexer) > getPriority(previousLexer) {
				index.lexersByPattern[pattern] = lexer
			}
		}
	}
	return index
})

// getPriority returns the priority of lexer, which Chroma defines as 1 if unset.
func getPriority(lexer chroma.Lexer) float32 { return cmp.Or(lexer.Config().Priority, 1) }

func (index *lexerIndex) findByFilename(name string) chroma.Lexer {
	if lexer := index.lexersByPattern[name]; lexer != nil {
		return lexer
	}
	for i, c := range name {
		if c == '.' && index.lexersByPattern["*"+name[i:]] != nil {
			return index.lexersByPattern["*"+name[i:]]
		}
	}
	for _, glob := range index.globs {
		if ok, _ := filepath.Match(glob, name); ok {
			return index.lexersByPattern[glob]
		}
	}
	return nil
}
