package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/hosts"
)

// readRoutes reads the values of --route and the files of --routes.
func readRoutes(flags, files []string) (routes []cluster.Route, err error) {
	add := func(origin, text string) error {
		route, err := parseRoute(text)
		if err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		route.Origin = origin
		routes = append(routes, route)
		return nil
	}
	for _, text := range flags {
		if err := add(fmt.Sprintf("--route %q", text), text); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		text, err := hosts.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("--routes: %w", err)
		}
		before := len(routes)
		for number, line := range hosts.Lines(text) {
			if strings.TrimSpace(line) == "" {
				continue
			}
			if err := add(fmt.Sprintf("%s:%d", file, number), line); err != nil {
				return nil, err
			}
		}
		if len(routes) == before {
			return nil, fmt.Errorf("--routes: %s holds no route", file)
		}
	}
	return routes, nil
}

func parseRoute(text string) (route cluster.Route, err error) {
	fields := strings.Fields(text)
	if len(fields) < 2 || strings.Contains(fields[0], "=") {
		return route, errors.New("expected a node set and then settings, such as: n[1-8] via=gateway")
	}
	route.Nodes = fields[0]
	settings := map[string]pflag.Value{
		"via": (*word)(&route.Via), "user": (*word)(&route.User), "connect-timeout": (*duration)(&route.ConnectTimeout),
	}
	for _, field := range fields[1:] {
		key, value, assigns := strings.Cut(field, "=")
		setting := settings[strings.ToLower(key)]
		if setting == nil || !assigns {
			return route, fmt.Errorf("%q is not via=, user= or connect-timeout= with a value and no spaces", field)
		}
		if err := setting.Set(value); err != nil {
			return route, fmt.Errorf("%s: %w", key, err)
		}
	}
	return route, nil
}
