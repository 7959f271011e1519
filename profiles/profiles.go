// Package profiles embeds the profiles that come with Rackwake. A folder whose name
// starts with an underscore is not one of them: it holds parts that they share.
package profiles

import "embed"

// FS holds a folder for each profile.
//
//go:embed */*
var FS embed.FS
