package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

// oldestRclone is a minor version. Distributions ship ones that are years old,
// and beating those would say little.
const oldestRclone = 70

// rcloneWriteBack is its default. With much less, a rename races with the upload,
// and git commit loses objects or hangs.
const rcloneWriteBack = 5 * time.Second

func rcloneVersion(ctx context.Context, _ options) (string, error) {
	advice := fmt.Sprintf("put rclone 1.%d or later on PATH (`micromamba create -n rclone -c conda-forge rclone` installs one), "+
		"or leave it out with -peers", oldestRclone)
	said, err := command{"rclone", "version"}.run(ctx)
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, advice)
	}
	version, _, _ := strings.Cut(said, "\n")
	var major, minor int
	if _, err := fmt.Sscanf(version, "rclone v%d.%d", &major, &minor); err != nil || major == 1 && minor < oldestRclone {
		return "", fmt.Errorf("found %q; %s", version, advice)
	}
	return version, nil
}

func lendByRclone(_ context.Context, t *trial) (*mounter, error) {
	server, err := t.serveSFTP()
	if err != nil {
		return nil, err
	}
	return &mounter{command: command{
		"rclone", "mount", ":sftp:" + t.source, t.view, "--config=", "--cache-dir", filepath.Join(t.dir, "cache"),
		"--vfs-cache-mode", "full", "--vfs-write-back", rcloneWriteBack.String(),
		"--sftp-host", server.host, "--sftp-port", server.port, "--sftp-user", server.User,
		"--sftp-key-file", server.ClientKeyFile, "--sftp-ciphers", sftpCipher,
		// The server has no shell. Saying so spares rclone its search for one, and for checksum programs.
		"--sftp-shell-type", "none", "--sftp-disable-hashcheck",
	}}, nil
}
