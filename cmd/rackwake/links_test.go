package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)`)
	linkTarget  = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// TestDocsLinksLead follows each relative link to its file and heading, and wants one
// from the README to every page.
func TestDocsLinksLead(t *testing.T) {
	const readme = "../../README.md"
	unlisted, _ := filepath.Glob("../../docs/*.md")
	if len(unlisted) == 0 {
		t.Fatal("found no pages")
	}
	for _, page := range slices.Concat(unlisted, []string{readme, "../../assets/README.md"}) {
		for _, link := range linkTarget.FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor := page, link[2]
			if strings.Contains(link[1], "://") {
				continue
			} else if link[1] != "" {
				file = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, file)), anchor) {
				t.Errorf("%s: %s has no #%s", page, file, anchor)
			}
			if page == readme {
				unlisted = slices.DeleteFunc(unlisted, func(name string) bool { return name == file })
			}
		}
	}
	for _, page := range unlisted {
		t.Errorf("the README has no link to %s", page)
	}
}

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) []string {
	var names []string
	for _, heading := range headingLine.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}
