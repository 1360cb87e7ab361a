// Package version tells what was built.
package version

import "runtime/debug"

// String returns the main module's version, which Go derives from the tag or commit of the checkout.
func String() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}
