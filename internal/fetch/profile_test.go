package fetch_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

const toolPath, sumsPath = "/releases/v1.34.1+own1/tool", "/releases/v1.34.1+own1/sums"

var (
	tool = site.Download{
		Path:      "own/tool",
		URL:       "https://upstream.invalid/releases/v1.34.1%2Bown1/tool",
		SHA256URL: "https://sums.invalid/releases/v1.34.1%2Bown1/sums",
		NeededAt:  problem.Place{File: "groups/lab.yaml", Line: 1},
	}
	toolText          = strings.Repeat("tool", 2000)
	toolSum, otherSum = fmt.Sprintf("%x", sha256.Sum256([]byte(toolText))), strings.Repeat("0", 64)
)

func newToolMirror(t *testing.T, sums string) *mirror {
	t.Helper()
	m := newMirror(t)
	m.files[toolPath], m.files[sumsPath], m.cutFile = toolText, sums, toolPath
	return m
}

func (m *mirror) runTool() (failure, asked string) {
	return m.outcome(m.fetcher().Download(m.t.Context(), tool))
}

// servedTool returns what the server would give out.
func (m *mirror) servedTool() string {
	file, _, err := site.OpenAsset(m.assets, tool.Path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	OK(m.t, err)
	return string(text)
}

func TestChecksumFormats(t *testing.T) {
	for _, sums := range []string{
		toolSum,
		strings.ToUpper(toolSum) + " *./tool\r\n",
		otherSum + "  tool-images.tar\n" + otherSum + "  my-tool\n" + toolSum + "  tool\n",
	} {
		m := newToolMirror(t, sums)
		for _, want := range []string{"sums, tool", "sums"} {
			failure, asked := m.runTool()
			Equal(t, "requests", failure+asked, want)
			Equal(t, "served", m.servedTool() == toolText, true)
		}
	}
}

func TestCutProfileDownloadResumes(t *testing.T) {
	m := newToolMirror(t, toolSum)
	m.cutAt, m.cuts = 5000, 2
	failure, _ := m.runTool()
	Contains(t, failure, "stopped after 5000 bytes")
	Equal(t, "served", m.servedTool(), "")
	failure, asked := m.runTool()
	Equal(t, "the next run", failure+asked, "sums, tool bytes=5000-")
	Equal(t, "served", m.servedTool() == toolText, true)
}

func TestUnverifiedProfileDownloadIsNotServed(t *testing.T) {
	for _, c := range []struct {
		want  string
		spoil func(*mirror)
	}{
		{"SHA-256 is not the one", func(m *mirror) { m.files[toolPath] += "x" }},
		{"tool is missing", func(m *mirror) { delete(m.files, toolPath) }},
		{"check that kubernetes_version in groups/lab.yaml is a release", func(m *mirror) { clear(m.files) }},
		{"lists no SHA-256 for tool", func(m *mirror) { m.files[sumsPath] = toolSum + "  tool-arm64\n" }},
		{"lists no SHA-256 for tool", func(m *mirror) { m.files[sumsPath] = toolSum + "\n" + otherSum }},
		{"lists no SHA-256 for tool", func(m *mirror) { m.files[sumsPath] = "<html>Log in</html>" }},
		{"lists no SHA-256 for tool", func(m *mirror) { m.files[sumsPath] = "" }},
	} {
		m := newToolMirror(t, toolSum)
		c.spoil(m)
		failure, _ := m.runTool()
		Contains(t, failure, "own/tool: ", c.want)
		Equal(t, "served", m.servedTool(), "")
	}
}

func TestUsersOwnBuildIsKept(t *testing.T) {
	m := newToolMirror(t, toolSum)
	Write(t, site.Dirs{Data: m.assets}, Files{tool.Path: "patched"})
	failure, _ := m.runTool()
	Contains(t, failure, "this is not the release's file")
	Equal(t, "served", m.servedTool(), "patched")
}
