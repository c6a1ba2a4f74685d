package course

import (
	"errors"
	"fmt"
	"html"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
)

// anchor matches a link as nbconvert writes it. In text and code, "<" is escaped.
var anchor = regexp.MustCompile(`(<a\s[^>]*?\bhref=")([^"]*)"`)

// relink points a page's links to notebooks at their pages, and lists the local files that it links to.
func relink(page string) (relinked string, targets []string) {
	relinked = anchor.ReplaceAllStringFunc(page, func(tag string) string {
		parts := anchor.FindStringSubmatch(tag)
		link, err := url.Parse(html.UnescapeString(parts[2]))
		if err != nil || link.Scheme != "" || link.Host != "" || link.Path == "" {
			return tag
		}
		if path.Ext(link.Path) == ".ipynb" {
			link.Path = pageName(link.Path)
		}
		targets = append(targets, link.Path)
		return parts[1] + html.EscapeString(link.String()) + `"`
	})
	return relinked, targets
}

// checkLinks names every link, listed by notebook, whose target is not in the site.
func checkLinks(site fs.FS, links map[string][]string) error {
	var errs []error
	for _, notebook := range slices.Sorted(maps.Keys(links)) {
		for _, target := range links[notebook] {
			if _, err := fs.Stat(site, path.Join(path.Dir(notebook), target)); err != nil {
				errs = append(errs, fmt.Errorf("%s links to %s, which is not part of the course", notebook, target))
			}
		}
	}
	return errors.Join(errs...)
}
