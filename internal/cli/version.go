package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// The Makefile sets these. A plain go build leaves them empty, and stamps the program itself.
var version, commit string

// describeBuild returns what --version prints after the program's name.
func describeBuild() string {
	stamp := map[string]string{}
	if info, found := debug.ReadBuildInfo(); found {
		stamp["version"] = info.Main.Version
		for _, setting := range info.Settings {
			stamp[setting.Key] = setting.Value
		}
	}
	revision := fmt.Sprintf("%.12s", stamp["vcs.revision"])
	if stamp["vcs.modified"] == "true" {
		revision += "-dirty"
	}
	linking := "static"
	if stamp["CGO_ENABLED"] == "1" {
		linking = "links libc"
	}
	return fmt.Sprintf("%s (commit %s, %s, %s/%s, %s)", cmp.Or(version, stamp["version"]), cmp.Or(commit, revision, "unknown"),
		runtime.Version(), runtime.GOOS, runtime.GOARCH, linking)
}
