package console

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

// test/site calls each documented route as each role, so this also keeps that complete.
func TestTheDocsHaveJustTheRoutesThatThereAre(t *testing.T) {
	pages, _ := filepath.Glob("../../../docs/console*.md")
	documented := map[string]bool{}
	for _, page := range pages {
		for _, found := range regexp.MustCompile("`([A-Z]+ /api/[^` ?]*|/app/\\{[^` ]*)").FindAllStringSubmatch(sshtest.Read(t, page), -1) {
			documented[found[1]] = true
		}
	}
	c := &Console{head: &api.Head{Paths: paths.In(t.TempDir())}}
	ofDesk := DeskRoutes(desk.New(t.Context(), desk.Settings{Home: t.TempDir()}))
	for i, route := range slices.Concat(ofDesk, c.routes()) {
		if !documented[route.Pattern] {
			t.Errorf("the docs lack `%s`", route.Pattern)
		}
		delete(documented, route.Pattern)
		reachesDesk := strings.Contains(route.Pattern, " /api/my/") || strings.HasPrefix(route.Pattern, "/app/")
		if isDesks := i < len(ofDesk); isDesks != reachesDesk || isDesks && route.Role != api.Member {
			t.Errorf("%s, for %s, is not where the front sends it", route.Pattern, route.Role)
		}
	}
	for pattern := range documented {
		t.Errorf("the docs have `%s`, which is no route", pattern)
	}
}
