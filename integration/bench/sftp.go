package main

import (
	"net"

	"github.com/awcp-mount/awcp-mount/integration/internal/sshd"
)

// sftpCipher is OpenSSH's fastest on processors with AES instructions.
const sftpCipher = "aes128-gcm@openssh.com"

// An sftpServer is a scratch sshd, and where the trial's link reaches it.
type sftpServer struct {
	*sshd.Server
	host, port string
}

func (t *trial) serveSFTP() (s sftpServer, err error) {
	// By default sshd drops some of the connections that rclone opens in a burst.
	if s.Server, err = sshd.Start(t.dir, "MaxStartups 1000"); err != nil {
		return s, err
	}
	t.onClose(func() error { s.Close(); return nil })
	addr, err := t.route(s.Addr)
	if err != nil {
		return s, err
	}
	s.host, s.port, err = net.SplitHostPort(addr)
	return s, err
}
