package guard

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
)

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors returns the names that GitHub gives to a page's headings.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, heading := range p.headings {
		base := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		anchor := base
		for repeat := 1; anchors[anchor]; repeat++ {
			anchor = fmt.Sprintf("%s-%d", base, repeat)
		}
		anchors[anchor] = true
	}
	return anchors
}

func (p page) brokenLinks(t *testing.T, files fs.FS) (faults []string) {
	for _, link := range p.links {
		address, err := url.Parse(link)
		must(t, err)
		if address.IsAbs() {
			continue
		}
		target := p.name
		if address.Path != "" {
			target = path.Join(path.Dir(p.name), address.Path)
		}
		if _, err := fs.Stat(files, target); err != nil {
			faults = append(faults, fmt.Sprintf("%s links to %s: no such file", p.name, link))
		} else if address.Fragment != "" && !parsePage(t, target, read(t, files, target)).anchors()[address.Fragment] {
			faults = append(faults, fmt.Sprintf("%s links to %s: no such heading", p.name, link))
		}
	}
	return faults
}

func TestLinksInTheDocsResolve(t *testing.T) {
	for _, p := range readPages(t) {
		report(t, p.brokenLinks(t, repository))
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{"docs/a.md": {Data: []byte("# Own")}, "b.md": {Data: []byte("# The `drey` command's use\n# Again\n# Again")}}
	for markdown, want := range map[string]string{
		"[x](#own) [x](../b.md#the-drey-commands-use) [x](../b.md#again-1)": "",

		"[x](b.md)":                    "no such file",
		"![x](chart.svg)":              "no such file",
		"[x](#again)":                  "no such heading",
		"|A|\n|-|\n|[x](../b.md#own)|": "no such heading",
	} {
		wantFault(t, parsePage(t, "docs/a.md", markdown).brokenLinks(t, files), want)
	}
}
