package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func pages(t *testing.T) []string {
	t.Helper()
	found, err := fs.Glob(os.DirFS(root), "docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, found)
	return append(found, "README.md")
}

// anchors returns those that GitHub gives a page's headings.
func anchors(page []byte) (all []string) {
	for _, m := range heading.FindAllSubmatch(fenced.ReplaceAll(page, nil), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(m[1])), ""), " ", "-"))
	}
	return all
}

// brokenLinks leaves out links to other sites.
func brokenLinks(t *testing.T, tree fs.FS, page string) (broken []string) {
	t.Helper()
	text, err := fs.ReadFile(tree, page)
	require.NoError(t, err)
	for _, m := range link.FindAllSubmatch(codeSpan.ReplaceAll(fenced.ReplaceAll(text, nil), nil), -1) {
		target := string(m[1])
		if strings.Contains(target, "://") {
			continue
		}
		file, anchor, _ := strings.Cut(target, "#")
		name := page
		if file != "" {
			name = path.Join(path.Dir(page), file)
		}
		_, err := fs.Stat(tree, name)
		content, _ := fs.ReadFile(tree, name) // a folder has no anchors
		if err != nil || anchor != "" && !slices.Contains(anchors(content), anchor) {
			broken = append(broken, target)
		}
	}
	return broken
}

func TestLinksResolve(t *testing.T) {
	for _, page := range pages(t) {
		assert.Empty(t, brokenLinks(t, os.DirFS(root), page), "links in %s", page)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	tree := fstest.MapFS{
		"docs/a.md": {Data: []byte("# Top\n[1](#top) [2](../b.md#whats-in-x_y) [3](../docs) `f[T](x)` [4](b.md) [5](#low) [6](../b.md#code)")},
		"b.md":      {Data: []byte("## What's in `X_Y`?\n```sh\n# code\n```\n")},
	}
	require.Equal(t, []string{"b.md", "#low", "../b.md#code"}, brokenLinks(t, tree, "docs/a.md"))
}
