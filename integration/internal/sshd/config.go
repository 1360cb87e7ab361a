package sshd

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	serverConfigFile   = "sshd_config"
	extraConfigFile    = "sshd_config.extra"
	clientConfigFile   = "ssh_config"
	hostKeyFile        = "host_key"
	clientKeyFile      = "client_key"
	authorizedKeysFile = "authorized_keys"
	knownHostsFile     = "known_hosts"
	pidFile            = "sshd.pid"
	logFile            = "sshd.log"

	hostAlias = "scratch-sshd"
)

// The first value of a keyword wins, so the extra lines come first. They have a
// file of their own so that a Match among them does not capture the rest.
// StrictModes would refuse keys below a world-writable temporary directory.
const serverConfig = `Include "%s"
ListenAddress %s
HostKey "%s"
AuthorizedKeysFile "%s"
PidFile "%s"
AllowUsers %s
AuthenticationMethods publickey
StrictModes no
DisableForwarding yes
PermitUserRC no
Subsystem sftp internal-sftp
ForceCommand internal-sftp
`

const clientConfig = `User %s
IdentityFile "%s"
IdentitiesOnly yes
IdentityAgent none
HostKeyAlias %s
UserKnownHostsFile "%s"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
BatchMode yes
`

// configure makes both keys and writes the files of server and client.
func (s *Server) configure(extraConfig []string) error {
	host, err := writeKey(s.path(hostKeyFile))
	if err != nil {
		return err
	}
	s.ClientKeyFile = s.path(clientKeyFile)
	if s.ClientKey, err = writeKey(s.ClientKeyFile); err != nil {
		return err
	}
	s.HostKey = host.PublicKey()
	s.ClientConfig = s.path(clientConfigFile)

	for name, content := range map[string]string{
		authorizedKeysFile: string(ssh.MarshalAuthorizedKey(s.ClientKey.PublicKey())),
		knownHostsFile:     hostAlias + " " + string(ssh.MarshalAuthorizedKey(s.HostKey)),
		extraConfigFile:    strings.Join(extraConfig, "\n") + "\n",
		serverConfigFile: fmt.Sprintf(serverConfig, s.path(extraConfigFile), s.Addr,
			s.path(hostKeyFile), s.path(authorizedKeysFile), s.path(pidFile), s.User),
		clientConfigFile: fmt.Sprintf(clientConfig, s.User, s.ClientKeyFile,
			hostAlias, s.path(knownHostsFile)),
	} {
		if err := os.WriteFile(s.path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func writeKey(path string) (ssh.Signer, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(key)
}

// makePrivilegeSeparationDir does what Debian's service unit would. Run by root,
// sshd needs this empty directory, and its path is compiled in.
func makePrivilegeSeparationDir() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return nil
	}
	return os.MkdirAll("/run/sshd", 0o755)
}
