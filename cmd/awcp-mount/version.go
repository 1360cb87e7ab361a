package main

import "runtime/debug"

// version is the module's, which Go derives from the tag or commit of the checkout.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}
