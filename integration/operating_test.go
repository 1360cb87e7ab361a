//go:build linux

package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// quoted returns what each fenced block of a language holds in a page of the manual.
func quoted(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no block of %s", page, language)
	}
	return blocks
}

func TestThroughTheManualsNginx(t *testing.T) {
	needPrograms(t, "/usr/sbin/nginx", "openssl")
	w := newBareWorld(t)
	w.sh(w.dir, "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1 -keyout agents.key -out agents.pem")
	daemon := w.command(w.binary, "daemon")
	daemon.Env = append(daemon.Env, "SSL_CERT_FILE="+w.path("agents.pem"))
	w.launch(daemon).says("Daemon serving")
	one, _ := w.elsewhere("one", "--advertise", "127.0.0.1")
	two, _ := w.elsewhere("two", "--advertise", "127.0.0.1")

	proxy := freeAddress()
	server := strings.NewReplacer("443", proxy, "/etc/ssl", w.dir, "127.0.0.1:10201", one.address(), "127.0.0.1:10202", two.address()).
		Replace(quoted(t, "../docs/operating.md", "nginx")[0])
	put(t, w.path("nginx.conf"), `daemon off; master_process off; pid pid; error_log stderr notice; events {}
		http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;`+server+"}")
	w.launch(w.command("/usr/sbin/nginx", "-p", w.dir, "-c", "nginx.conf")).says("event method")

	w.sh(w.src, "head -c 3000000 /dev/urandom > large") // past nginx's default limit on bodies
	for name, transport := range map[string]string{"one": "mount", "two": "archive"} {
		w.start("peer", "add", name, "https://"+proxy+"/"+name+"/awcp#token="+w.sh(w.path(name), "cat executor.token")).succeeds()
		// The task goes on only once its output has come through.
		p := w.delegate(name, `cp large `+name+`; pwd; until [ -e `+w.path(name+".seen")+` ]; do sleep 0.05; done`, "--transport", transport)
		p.says(regexp.QuoteMeta(w.path(name, "work")))
		put(t, w.path(name+".seen"), "")
		p.succeeds()
		w.sh(w.src, "cmp large "+name)
	}
}

func TestTheUnitsCommand(t *testing.T) {
	unit, err := os.ReadFile("../docs/awcp-executor.service")
	must(t, err)
	args := regexp.MustCompile(`(?m)^ExecStart=/usr/local/bin/awcp-mount (.*)`).FindStringSubmatch(string(unit))[1]
	w := newWorld(t)
	e := w.launch(w.withAgent("claude", strings.Fields(strings.Replace(args, ":10200", ":0 --advertise 127.0.0.1", 1))...))
	p := w.delegate(e.says(`peer add NAME '(\S+)'`), "echo work > made; echo written; sleep 600")
	p.says("written")
	e.stop() // with KillMode=mixed, nothing else gets the signal
	p.fails()
	must(t, holds(w.at("made"), "work\n")())
}
