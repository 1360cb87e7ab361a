package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is the module's, which Go derives from the tag or commit of the checkout.
func version() string {
	built := "(unknown)"
	if build, ok := debug.ReadBuildInfo(); ok {
		built = build.Main.Version
	}
	return fmt.Sprintf("%s, %s, %s/%s", built, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
