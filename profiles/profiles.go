// Package profiles embeds the profiles that come with Rackwake. The folder _base
// is not one of them: it holds the join client, which goes under every profile.
package profiles

import "embed"

// FS holds a folder for each profile.
//
//go:embed all:_base plain
var FS embed.FS
