package main

import (
	"context"
	"fmt"
	"regexp"
)

func sshfsVersion(ctx context.Context, _ options) (string, error) {
	said, err := command{"sh", "-c", "sshfs --version && ssh -V"}.run(ctx)
	if err != nil {
		return "", fmt.Errorf("%w\ninstall sshfs, or leave it out with -peers", err)
	}
	find := func(pattern string) string { return regexp.MustCompile(pattern).FindString(said) }
	return fmt.Sprintf("%s (%s, %s)", find(`SSHFS version \S+`), find(`OpenSSH_[\w.]+`), sftpCipher), nil
}

func lendBySSHFS(_ context.Context, t *trial) (*mounter, error) {
	server, err := t.serveSFTP()
	if err != nil {
		return nil, err
	}
	return &mounter{command: command{
		"sshfs", server.host + ":" + t.source, t.view,
		"-f", "-p", server.port, "-F", server.ClientConfig, "-o", "Ciphers=" + sftpCipher,
	}}, nil
}
