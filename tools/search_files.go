package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"gantry/tools/grep"
	"gantry/tools/safefile"
	"gantry/tools/secret"
	"gantry/tools/textfile"
	"gantry/tools/textfmt"
	"gantry/tools/toolcall"

	"gantry/tools/lazyregexp"
)

const (
	maxQueryBytes   = 10_000
	maxMatchCount   = 200 // maximum number of matching lines in a result
	maxExcerptBytes = 300 // maximum bytes shown of each matching line
)

type searchParams struct {
	Query string `json:"query" jsonschema:"RE2; (?i) ignores case"`
	Path  string `json:"path,omitempty"`
	Glob  string `json:"glob,omitempty"`
}

// NewSearchFilesTool returns the tool that finds lines by regular expression.
func NewSearchFilesTool() Tool {
	metadata := toolcall.Metadata{
		Name: "search_files", Effect: toolcall.EffectRead, RuleFamily: toolcall.FamilyRead,
		Verb: "Search", ProgressVerb: "Searching for", IsCore: true, IsParallel: true,
	}
	return Define(metadata, "Find lines that match a regex, in files that are not ignored.", prepareSearch)
}

func prepareSearch(_ context.Context, env *Env, params searchParams) (*Action, error) {
	if params.Query == "" || len(params.Query) > maxQueryBytes {
		return nil, fmt.Errorf("query must have 1 to %d bytes", maxQueryBytes)
	}
	expression := grep.ExpandEquivalentForms(params.Query)
	pattern, err := grep.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf(`%w. The query is RE2, without lookaround; put \Q before literal text`, err)
	}
	selection, intent, err := env.selectFiles(params.Path, params.Glob)
	if err != nil {
		return nil, err
	}
	intent.Target = strings.TrimSuffix(textfmt.TruncateToFirstLine(params.Query, toolcall.MaxTargetBytes)+" in "+intent.Target, " in .")
	return &Action{Intent: intent, Run: func(ctx context.Context, _ RunOptions) (toolcall.Result, error) {
		search := &fileSearch{env: env, query: params.Query, expression: expression, pattern: pattern, root: selection.root, assumedEncodings: map[string]bool{}}
		search.readerPool.New = func() any { return bufio.NewReaderSize(nil, readBufferSize) }
		return search.runSearch(ctx, selection)
	}}, nil
}

// fileSearch makes two passes: it counts the matches in all files concurrently,
// then formats the first maxMatchCount in path order. The result is deterministic,
// and memory use is independent of the match count.
type fileSearch struct {
	env        *Env
	query      string
	expression string // query, expanded to match both NFC and NFD text
	pattern    *grep.Pattern
	readerPool sync.Pool

	root      string
	omissions omissions

	mu               sync.Mutex
	matchedFiles     []selectedFile
	matchCount       int
	secretFileCount  int // number of secret files; they are not searched, since a match count would leak content
	assumedEncodings map[string]bool
	rootErr          error // set if root is a file and searching it failed
}

func (s *fileSearch) runSearch(ctx context.Context, selection fileSelection) (toolcall.Result, error) {
	err := s.env.forEachFile(ctx, selection, &s.omissions, func(file selectedFile) { s.countMatches(ctx, file) })
	if err != nil {
		return toolcall.Result{}, err
	}
	if s.rootErr != nil {
		return toolcall.Result{}, s.env.wrapFileError("search", s.root, s.rootErr)
	}
	slices.SortFunc(s.matchedFiles, func(a, b selectedFile) int { return strings.Compare(a.displayPath, b.displayPath) })
	text, shownCount, isComplete := s.formatMatches(ctx, s.env.getContentBudgetWithNotes(s.formatNotes()))
	if isComplete {
		s.matchCount = shownCount // the first pass also counted matches inside secrets, which formatMatches redacts
	}
	switch {
	case s.matchCount == 0 && (strings.Contains(s.query, `\n`) || strings.Contains(s.query, "\n")):
		text = "No matches. A match cannot span lines.\n"
	case s.matchCount == 0:
		text = "No matches.\n"
	case shownCount < s.matchCount:
		text += fmt.Sprintf("[Shown: %d of %d matches in %s. Narrow the query, path or glob.]\n", shownCount, s.matchCount, textfmt.FormatCount(len(s.matchedFiles), "file"))
	}
	return toolcall.Result{Text: text + s.formatNotes(), Summary: textfmt.FormatCount(s.matchCount, "match")}, ctx.Err()
}

// formatNotes lists the paths that were not searched. To save tokens, it names
// binary files and ignored paths only if there is no match.
func (s *fileSearch) formatNotes() string {
	notes := s.omissions.formatNotes(reasonTracked, reasonDirectoryLink, reasonFileLink, reasonUnreadable)
	if s.matchCount == 0 {
		notes += s.omissions.formatNotes(reasonIgnored, reasonBinary)
	} else if binaryCount := len(s.omissions.pathsByReason[reasonBinary]); binaryCount > 0 {
		notes += fmt.Sprintf("[Not searched: %s.]\n", textfmt.FormatCount(binaryCount, "binary file"))
	}
	if s.secretFileCount > 0 {
		notes += fmt.Sprintf("[Not searched: %s excluded as secret or denied.]\n", textfmt.FormatCount(s.secretFileCount, "file"))
	}
	if len(s.assumedEncodings) > 0 {
		notes += formatEncodingNote(strings.Join(slices.Sorted(maps.Keys(s.assumedEncodings)), " or "))
	}
	return notes
}

func (s *fileSearch) countMatches(ctx context.Context, file selectedFile) {
	if file.isSymlink {
		return
	}
	var matchCount int
	var assumedEncoding string
	var err error
	isSecret := s.env.IsSecretPath(file.path)
	if !isSecret {
		err = safefile.WithFastReader(file.path, func(r io.Reader) (err error) {
			assumedEncoding, err = s.scanFile(ctx, file.path, r, nil, func(int, []byte) bool { matchCount++; return true })
			return err
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Report the encoding only if the file has a match, or the query is non-ASCII.
	if assumedEncoding != "" && (matchCount > 0 || strings.ContainsFunc(s.query, func(r rune) bool { return r >= utf8.RuneSelf })) {
		s.assumedEncodings[assumedEncoding] = true
	}
	switch {
	case isSecret:
		s.secretFileCount++
	case errors.Is(err, textfile.ErrBinary):
		s.omissions.addPath(reasonBinary, file.displayPath)
	case err != nil && file.path == s.root:
		s.rootErr = err
	case err != nil:
		s.omissions.addPath(reasonUnreadable, file.displayPath)
	case matchCount > 0:
		s.matchCount += matchCount
		s.matchedFiles = append(s.matchedFiles, file)
	}
}

// scanFile calls onMatch for each matching line of source, the content of path.
// It searches a PDF only if path is s.root, since extraction starts a process.
func (s *fileSearch) scanFile(ctx context.Context, path string, source io.Reader, redactor *secret.Redactor,
	onMatch func(lineNumber int, line []byte) bool,
) (assumedEncoding string, err error) {
	bufferedReader := s.readerPool.Get().(*bufio.Reader)
	defer s.readerPool.Put(bufferedReader)
	bufferedReader.Reset(source)
	doc, err := s.env.openDocument(ctx, path, bufferedReader, path == s.root)
	if err != nil {
		return "", err
	}
	lineReader := doc.Reader.Reader
	if redactor != nil {
		lineReader = s.readerPool.Get().(*bufio.Reader)
		defer s.readerPool.Put(lineReader)
		lineReader.Reset(redactor.NewReader(doc))
	}
	err = s.pattern.ScanLines(ctx, lineReader, onMatch)
	return doc.AssumedEncoding(), err
}

// formatMatches formats redacted matches as path:line:text, up to maxBytes bytes.
func (s *fileSearch) formatMatches(ctx context.Context, maxBytes int) (text string, shownCount int, isComplete bool) {
	var output strings.Builder
	getRegexp := lazyregexp.New(s.expression)
	isWithinBudget := true
	for _, file := range s.matchedFiles {
		name := quoteNameIfNeeded(file.displayPath)
		openedFile, _, err := textfile.OpenRegularFile(file.path, os.O_RDONLY)
		if err == nil {
			_, err = s.scanFile(ctx, file.path, openedFile, s.env.Redactor, func(lineNumber int, line []byte) bool {
				entry := fmt.Sprintf("%s:%d:%s\n", name, lineNumber, formatExcerpt(line, getRegexp))
				if isWithinBudget = shownCount < maxMatchCount && output.Len()+len(entry) <= maxBytes; isWithinBudget {
					output.WriteString(entry)
					shownCount++
				}
				return isWithinBudget
			})
			openedFile.Close()
		}
		if err != nil {
			s.omissions.addPath(reasonUnreadable, file.displayPath)
		}
		if !isWithinBudget {
			break
		}
	}
	return output.String(), shownCount, isWithinBudget
}

// formatExcerpt truncates a long line to the text around its first match.
func formatExcerpt(line []byte, getRegexp func() *regexp.Regexp) string {
	if len(line) <= maxExcerptBytes {
		return replaceInvalidUTF8(string(line))
	}
	ellipsis := ""
	if match := getRegexp().FindIndex(line); match != nil && match[0] > maxExcerptBytes/3 {
		startOffset := match[0] - maxExcerptBytes/3
		for startOffset < match[0] && !utf8.RuneStart(line[startOffset]) {
			startOffset++
		}
		line, ellipsis = line[startOffset:], "…"
	}
	return ellipsis + replaceInvalidUTF8(textfmt.TruncateWithEllipsis(string(line[:min(len(line), maxExcerptBytes+1)]), maxExcerptBytes))
}
