//go:build !linux || likemacos

package kernel

// Notifies is false because macFUSE takes no invalidations and reports every
// open. The tests build with the tag likemacos to take the same paths on Linux.
const Notifies = false
