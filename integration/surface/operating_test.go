//go:build linux

package surface

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// quoted returns what each fenced block of a language holds in a page of the manual.
func quoted(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	harness.Must(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no block of %s", page, language)
	}
	return blocks
}

func TestThroughTheManualsNginx(t *testing.T) {
	harness.NeedPrograms(t, "/usr/sbin/nginx", "openssl")
	w := harness.NewBareWorld(t)
	w.Sh(w.Dir, "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1 -keyout agents.key -out agents.pem")
	daemon := w.Command(w.Binary, "daemon")
	daemon.Env = append(daemon.Env, "SSL_CERT_FILE="+w.Path("agents.pem"))
	w.Launch(daemon).Says("Daemon serving")
	one, _ := w.Elsewhere("one", "--advertise", "127.0.0.1")
	two, _ := w.Elsewhere("two", "--advertise", "127.0.0.1")

	proxy := harness.FreeAddress()
	server := strings.NewReplacer("443", proxy, "/etc/ssl", w.Dir, "127.0.0.1:10201", one.Address(), "127.0.0.1:10202", two.Address()).
		Replace(quoted(t, harness.Root+"/docs/operating.md", "nginx")[0])
	harness.Put(t, w.Path("nginx.conf"), `daemon off; master_process off; pid pid; error_log stderr notice; events {}
		http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;`+server+"}")
	w.Launch(w.Command("/usr/sbin/nginx", "-p", w.Dir, "-c", "nginx.conf")).Says("event method")

	w.Sh(w.Src, "head -c 3000000 /dev/urandom > large") // past nginx's default limit on bodies
	for name, transport := range map[string]string{"one": "mount", "two": "archive"} {
		w.Start("peer", "add", name, "https://"+proxy+"/"+name+"/awcp#token="+w.Sh(w.Path(name), "cat executor.token")).Succeeds()
		// The task goes on only once its output has come through.
		p := w.Delegate(name, "cp large "+name+"; echo copied; "+w.Until(name), "--transport", transport)
		p.Says("(?m)^copied")
		if dir := w.Status("last").ExecutorWorkDir.Path; !strings.HasPrefix(dir, w.Path(name, "work")) {
			t.Errorf("the task for %s works in %s", name, dir)
		}
		w.Signal(name)
		p.Succeeds()
		w.Sh(w.Src, "cmp large "+name)
	}
}

func TestTheUnitsCommand(t *testing.T) {
	unit, err := os.ReadFile(harness.Root + "/docs/awcp-executor.service")
	harness.Must(t, err)
	args := regexp.MustCompile(`(?m)^ExecStart=/usr/local/bin/awcp-mount (.*)`).FindStringSubmatch(string(unit))[1]
	w := harness.NewWorld(t)
	e := w.Launch(w.WithAgent("claude", strings.Fields(strings.Replace(args, ":10200", ":0 --advertise 127.0.0.1", 1))...))
	p := w.Delegate(e.Says(`peer add NAME '(\S+)'`), "echo work > made; echo written; sleep 600")
	p.Says("written")
	e.Stop() // with KillMode=mixed, nothing else gets the signal
	p.Fails()
	harness.Must(t, harness.Holds(w.At("made"), "work\n")())
}
