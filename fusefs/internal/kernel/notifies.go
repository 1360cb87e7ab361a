//go:build linux && !likemacos

package kernel

// Notifies is true where the kernel takes invalidations and can skip opens.
const Notifies = true
