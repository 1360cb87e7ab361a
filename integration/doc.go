// Package integration tests the real binary on real mounts.
package integration
