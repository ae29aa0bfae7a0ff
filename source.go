// Package huddle holds the source of mp, which huddle-head copies into each new Go project so
// that it builds without a network. It lies here because a package can embed only what is below it.
// The libraries are cluster, mp and nodeset.
package huddle

import "embed"

// Source is mp, and all of this module that it needs. They import no other module.
//
//go:embed mp internal/address go.mod LICENSE
var Source embed.FS
