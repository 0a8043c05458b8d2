package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// Registry is where a lab made by OwnWithRegistry may pull from.
const Registry = HubAddress + ":5000"

// Shell is an operator's machine, which is the hub: it has the waggle command, also as Docker's plugin, and a DOCKER_HOST.
type Shell struct {
	x   *Test
	dir string
	env []string
}

// Shell takes the binary from the image, and points it at a node's socket.
func (x *Test) Shell(node int) Shell {
	x.t.Helper()
	dir := x.t.TempDir()
	container := x.Docker(1, "create", "waggle:latest")
	x.Docker(1, "cp", container+":/usr/local/bin/waggle", dir)
	x.Docker(1, "rm", container)
	x.Must(os.Mkdir(filepath.Join(dir, "cli-plugins"), 0o755))
	x.Must(os.Symlink(filepath.Join(dir, "waggle"), filepath.Join(dir, "cli-plugins", "docker-waggle")))
	return Shell{x, dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "DOCKER_CONFIG=" + dir, "DOCKER_HOST=" + x.Lab.Host(node)}}
}

// With sets variables.
func (s Shell) With(pairs ...string) Shell {
	s.env = slices.Concat(s.env, pairs)
	return s
}

// WithClient takes the docker command from a folder.
func (s Shell) WithClient(dir string) Shell {
	return s.With("PATH=" + s.dir + ":" + dir + ":" + os.Getenv("PATH"))
}

// Command prepares a line of bash.
func (s Shell) Command(ctx context.Context, line string) *exec.Cmd {
	return s.x.Lab.Command(ctx, Hub, slices.Concat([]string{"env"}, s.env, []string{"bash", "-eo", "pipefail", "-c", line})...)
}

// Try gives all that a line prints, and its exit status.
func (s Shell) Try(line string) (string, int) {
	s.x.t.Helper()
	ctx, cancel := context.WithTimeout(s.x.t.Context(), 2*Patience)
	defer cancel()
	out, err := s.Command(ctx, line).CombinedOutput()
	exit, failed := errors.AsType[*exec.ExitError](err)
	if failed {
		return string(out), exit.ExitCode()
	}
	s.x.Must(err)
	return string(out), 0
}

// Want runs a line, which must end with the status and print the phrases.
func (s Shell) Want(status int, line string, phrases ...string) string {
	s.x.t.Helper()
	out, got := s.Try(line)
	if got != status || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(out, phrase) }) {
		s.x.t.Fatalf("%s\nended with %d, want %d and %q:\n%s", line, got, status, phrases, out)
	}
	return out
}

// OverSSH starts a real sshd on the hub whose docker reaches a node, and gives a Shell that has only its ssh:// address.
func (s Shell) OverSSH(node int) Shell {
	x := s.x
	x.t.Helper()
	ssh, err := exec.LookPath("ssh")
	x.Must(err)
	key := filepath.Join(s.dir, "key")
	s.Want(0, "mkdir -p /run/sshd && ssh-keygen -q -t ed25519 -N '' -f "+key)
	x.Serve(22, "/usr/sbin/sshd", "-D", "-f", x.File("sshd_config", fmt.Sprintf(
		"ListenAddress %s\nHostKey %s\nAuthorizedKeysFile %[2]s.pub\nStrictModes no\nUsePAM no\nPidFile none\nSetEnv DOCKER_HOST=%s\n",
		HubAddress, key, x.Lab.Host(node))))
	config := x.File("ssh_config", "IdentityFile "+key+"\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n")
	x.Must(os.WriteFile(filepath.Join(s.dir, "ssh"), fmt.Appendf(nil, "#!/bin/sh\nexec %s -F %s \"$@\"\n", ssh, config), 0o755))
	return s.With("DOCKER_HOST=ssh://root@" + HubAddress)
}

// ServeRegistry starts Debian's registry on the hub, with one user.
func (x *Test) ServeRegistry(user, password string) {
	x.t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	x.Must(err)
	x.Serve(5000, "docker-registry", "serve", x.File("registry.yml", fmt.Sprintf(
		"version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: lab, path: %q}}\n",
		x.t.TempDir(), Registry, x.File("htpasswd", user+":"+string(hash)+"\n"))))
}
