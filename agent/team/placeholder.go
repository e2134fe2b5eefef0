package team

import (
	"cmp"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

type fileContents map[string]string

// getCommentDelimiters returns the comment syntax of the file name, or "" if a
// file with only a comment would be invalid.
func getCommentDelimiters(name string) (prefix, suffix string) {
	baseName := strings.ToLower(path.Base(name))
	if isLockfile(baseName) || slices.Contains([]string{"cargo.toml", "pyproject.toml", "pom.xml", "pubspec.yaml"}, baseName) {
		return "", ""
	}
	for _, style := range [][3]string{
		{"", "", "json jsonl ipynb csv tsv png jpg jpeg gif ico pdf csproj"},
		{"// ", "", "go js mjs cjs jsx ts mts cts tsx rs c h cc cpp cxx hpp java kt kts scala swift cs fs dart zig proto groovy gradle scss less jsonc json5 sol v m mm gleam prisma"},
		{"<!-- ", " -->", "html htm xml svg vue svelte astro md"},
		{"/* ", " */", "css"},
		{"-- ", "", "sql lua hs elm ada purs"},
		{"; ", "", "clj cljs cljc el lisp scm rkt asm ini"},
		{"% ", "", "erl hrl tex"},
		{"(* ", " *)", "ml mli pas"},
		{"<?php // ", "", "php"},
		{"! ", "", "f90"},
	} {
		if slices.Contains(strings.Fields(style[2]), strings.TrimPrefix(path.Ext(baseName), ".")) {
			return style[0], style[1]
		}
	}
	return "# ", ""
}

// getPlaceholderPath returns the first of patterns that is not a glob, or "".
func getPlaceholderPath(patterns []string) string {
	if i := slices.IndexFunc(patterns, func(pattern string) bool { return !isGlob(pattern) }); i >= 0 {
		return patterns[i]
	}
	return ""
}

// buildPlaceholders returns each task's placeholder file, if its type allows
// one. If tasks share the path, the placeholder names the first.
func buildPlaceholders(plan Plan, scaffold fileContents, root string) fileContents {
	placeholders := fileContents{}
	for _, task := range plan.Tasks {
		name := getPlaceholderPath(task.OwnedPatterns)
		prefix, suffix := getCommentDelimiters(name)
		if name == "" || prefix == "" || placeholders[name] != "" || isPlannedDirectory(name, plan, scaffold) {
			continue
		}
		comment, remainingLines, _ := strings.Cut(strings.TrimSpace(scaffold[name]), "\n")
		commentText, hasPrefix := strings.CutPrefix(comment, prefix)
		commentText, hasSuffix := strings.CutSuffix(commentText, suffix)
		isGo := path.Ext(name) == ".go"
		if !hasPrefix || !hasSuffix || !strings.Contains(commentText, task.Name) || remainingLines != "" && !isGo ||
			suffix != "" && strings.Contains(commentText, suffix[1:]) || strings.Contains(commentText, "?>") {
			comment = prefix + "Placeholder for the task " + task.Name + "." + suffix
		}
		placeholders[name] = comment + "\n"
		if isGo {
			placeholders[name] += "\npackage " + inferGoPackageName(name, plan, scaffold, root) + "\n"
		}
	}
	return placeholders
}

// isPlaceholder reports whether the file name contains only its placeholder.
func isPlaceholder(plan Plan, root, name string) bool {
	info, err := os.Lstat(filepath.Join(root, name))
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := os.ReadFile(filepath.Join(root, name))
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	return err == nil && text != "" && buildPlaceholders(plan, fileContents{name: text}, root)[name] == text
}

func listRemainingPlaceholders(plan Plan, root string) (names []string) {
	for _, task := range plan.Tasks {
		if name := getPlaceholderPath(task.OwnedPatterns); isPlaceholder(plan, root, name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// isPlannedDirectory reports whether plan or scaffold has a path below name.
func isPlannedDirectory(name string, plan Plan, scaffold fileContents) bool {
	isDescendant := func(otherName string) bool { return strings.HasPrefix(otherName, name+"/") }
	return slices.ContainsFunc(slices.Collect(maps.Keys(scaffold)), isDescendant) ||
		slices.ContainsFunc(plan.Tasks, func(t Task) bool { return slices.ContainsFunc(t.OwnedPatterns, isDescendant) })
}

// inferGoPackageName derives name's package from its siblings or its directory.
func inferGoPackageName(name string, plan Plan, scaffold fileContents, root string) string {
	dir := path.Dir(name)
	parsePackageName := func(source string) string {
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly)
		if err != nil {
			return ""
		}
		return strings.TrimSuffix(file.Name.Name, "_test")
	}
	existingName := ""
	entries, _ := os.ReadDir(filepath.Join(root, dir)) // the directory may not exist yet
	for _, entry := range entries {
		if existingName == "" && entry.Type().IsRegular() && path.Ext(entry.Name()) == ".go" {
			source, _ := os.ReadFile(filepath.Join(root, dir, entry.Name()))
			existingName = parsePackageName(string(source))
		}
	}
	for _, otherName := range slices.Sorted(maps.Keys(scaffold)) {
		if existingName == "" && path.Dir(otherName) == dir && path.Ext(otherName) == ".go" {
			existingName = parsePackageName(scaffold[otherName])
		}
	}
	hasMain := slices.ContainsFunc(plan.Tasks, func(t Task) bool { return slices.Contains(t.OwnedPatterns, path.Join(dir, "main.go")) })
	derivedName := strings.TrimLeftFunc(strings.ToLower(strings.Join(strings.FieldsFunc(path.Base(dir), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), "")), unicode.IsDigit)
	if hasMain || path.Base(path.Dir(dir)) == "cmd" || !token.IsIdentifier(derivedName) {
		derivedName = "main"
	}
	return cmp.Or(existingName, derivedName)
}
