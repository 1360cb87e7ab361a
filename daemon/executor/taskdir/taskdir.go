// Package taskdir forwards to the internal package of that name, for the command line.
package taskdir

import "github.com/awcp-mount/awcp-mount/internal/taskdir"

// The types.
type (
	Host     = taskdir.Host
	Manifest = taskdir.Manifest
	Post     = taskdir.Post
)

// The functions.
var (
	Describe     = taskdir.Describe
	Dial         = taskdir.Dial
	ManifestPath = taskdir.ManifestPath
	Own          = taskdir.Own
	Remove       = taskdir.Remove
)
