package ranks

import "os"

// Environment is what a rank would get on this node, for other work that is to get the same.
func Environment(user, asked []string) []string { return environment(os.Environ(), user, asked).list() }
