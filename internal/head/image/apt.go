package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// fetchOption matches apt's settings for reaching a mirror, as against what to get from it.
var fetchOption = regexp.MustCompile(`(?i)^Acquire::(https?::|ftp::|Check-|Retries|ForceIPv|Queue-|By-Hash|PDiffs|Max-|Min-)`)

// headsAptOptions returns those settings as lines of apt.conf. A head without apt has none.
func headsAptOptions(ctx context.Context) string {
	dump, _ := exec.CommandContext(ctx, "apt-config", "dump").Output()
	options := "Acquire::Languages \"none\";\n"
	for line := range strings.Lines(string(dump)) {
		if fetchOption.MatchString(line) {
			options += line
		}
	}
	return options
}

// lend gives the tree what its commands need of the head. scrub takes it all back.
func (t *Tree) lend(ctx context.Context) error {
	options := headsAptOptions(ctx) + "APT::Install-Recommends \"false\";\n"
	resolver, _ := os.ReadFile("/etc/resolv.conf")
	hosts, _ := os.ReadFile("/etc/hosts")
	err := errors.Join(t.makeMountPoints(),
		t.write("etc/resolv.conf", string(resolver), 0o644),
		t.write("etc/hosts", fmt.Sprintf("%s\n127.0.1.1 %s\n", hosts, t.turn.name), 0o644))
	if t.Family == Debian {
		err = errors.Join(err, t.write(daemonPolicy, "#!/bin/sh\nexit 101\n", 0o755))
	}
	if t.Family == Debian && !t.imported { // a stranger's programs are not shown the mirrors' passwords
		var logins []byte
		parts, _ := filepath.Glob("/etc/apt/auth.conf.d/*.conf")
		for _, part := range append(parts, "/etc/apt/auth.conf") {
			data, _ := os.ReadFile(part)
			logins = append(append(logins, data...), '\n')
		}
		options += "Dir::Etc::netrc \"/run/auth.conf\";\n"
		err = errors.Join(err, os.WriteFile(t.beside(runFolder+"/auth.conf"), logins, 0o600))
	}
	return errors.Join(err, os.WriteFile(t.beside(runFolder+"/apt.conf"), []byte(options), 0o600))
}

// daemonPolicy is asked by Debian's packages before they start anything.
const daemonPolicy = "usr/sbin/policy-rc.d"

// headsSources returns the head's own sources of Debian, turned to a release, which is the head's if empty.
func headsSources(ctx context.Context, release string) (sources []string, _ string) {
	targets := func(options ...string) string {
		out, _ := exec.CommandContext(ctx, "apt-get", slices.Concat([]string{"indextargets"}, options,
			[]string{"--format", "$(REPO_URI) $(RELEASE) $(COMPONENT) $(ORIGIN)", "Identifier: Packages"})...).Output()
		return string(out)
	}
	system, _ := os.ReadFile("/etc/os-release")
	own := ""
	if osRelease(string(system), "ID") == "debian" {
		own = osRelease(string(system), "VERSION_CODENAME")
	}
	release = cmp.Or(release, own, "stable")
	if sources = debianSources(targets(), own, release); len(sources) == 0 { // as before the first apt update
		sources = debianSources(targets("--no-release-info"), own, release)
	}
	return sources, release
}

// debianSources picks from apt's list of indexes the first mirror of each part of the release own.
func debianSources(targets, own, release string) (sources []string) {
	type mirror struct {
		uri        string
		components []string
	}
	parts := []string{"", "-updates", "-security"}
	mirrors := map[string]*mirror{}
	for line := range strings.Lines(targets) {
		f := strings.Fields(line)
		if len(f) != 4 || (f[3] != "Debian" && f[3] != "$(ORIGIN)") || own == "" || strings.HasPrefix(f[0], "cdrom:") {
			continue
		}
		uri, suite, component := f[0], f[1], f[2]
		for _, part := range parts {
			if suite != own+part && suite != "stable"+part {
				continue
			}
			if mirrors[part] == nil && component == "main" {
				mirrors[part] = &mirror{uri: uri}
			}
			if m := mirrors[part]; m != nil && m.uri == uri && !slices.Contains(m.components, component) {
				m.components = append(m.components, component)
			}
		}
	}
	if mirrors[""] == nil {
		return nil
	}
	if release == "sid" || release == "unstable" {
		parts = parts[:1]
	}
	for _, part := range parts {
		if m := mirrors[part]; m != nil {
			sources = append(sources, fmt.Sprintf("deb %s %s%s %s", firstMirror(m.uri), release, part, strings.Join(m.components, " ")))
		}
	}
	return sources
}

// firstMirror looks into a list of mirrors, which is on the head but will not be in the image.
func firstMirror(uri string) string {
	if path, isList := strings.CutPrefix(uri, "mirror+file:"); isList {
		list, _ := os.ReadFile(strings.TrimSuffix(path, "/"))
		for line := range strings.Lines(string(list)) {
			if f := strings.Fields(line); len(f) > 0 && f[0][0] != '#' {
				return f[0]
			}
		}
	}
	return uri
}

// osRelease returns a value from the text of os-release.
func osRelease(text, key string) string {
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, key+"="); found {
			return strings.Trim(value, "\"' \n")
		}
	}
	return ""
}
