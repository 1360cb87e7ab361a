//go:build linux

package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A site answers on one port of every address in the tests' network.
type site struct {
	port string

	mu       sync.Mutex
	requests []*http.Request
}

func newSite(t *testing.T) *site {
	needOwnNetwork(t)
	listener, err := net.Listen("tcp4", ":0")
	harness.Must(t, err)
	s := &site{port: fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, r)
		// As a proxy, it is also what the tunnel leads to.
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, "hello")
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return s
}

func (s *site) seen(describe func(*http.Request) string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var seen []string
	for _, r := range s.requests {
		seen = append(seen, describe(r))
	}
	slices.Sort(seen)
	return strings.Join(slices.Compact(seen), " ")
}

func (s *site) hosts() string {
	return s.seen(func(r *http.Request) string { return strings.TrimSuffix(r.Host, ":"+s.port) })
}

// script defines "fetch HOST", which prints the proxy's status for a plain request and for a tunnel.
func (s *site) script() string {
	return `PATH=/usr/bin:/bin port=` + s.port + `
	fetch() {
		for how in '%{http_code} ' '%{http_connect}\n --proxytunnel'; do
			curl -s --noproxy '' -o /dev/null -w "${how% --*}" $(echo "$how" | grep -o -e '--.*') http://$1:$port/ || :
		done
	}
	`
}

// withoutPackageManagers keeps the runner from asking the machine's own.
func (w *trial) withoutPackageManagers() {
	w.Sh(w.Mkdir("bin"), "ln -s /bin/sh .")
	w.env = append(w.env, "PATH="+w.Path("bin"))
}

func TestTheNetworkIsAnAllowList(t *testing.T) {
	onBothRunners(t, func(w *trial) {
		s := newSite(w.T)
		w.withoutPackageManagers()
		var flags []string
		for _, host := range []string{"Public.test.", "*.below.test", "private.test", "linklocal.test", "loop.test", "self.test"} {
			flags = append(flags, "--allow-host", host+":"+s.port)
		}
		p := w.start(s.script()+`for host in public.test deep.below.test; do fetch $host; done | uniq
			for host in other.test 203.0.113.7 private.test linklocal.test loop.test self.test localhost 127.0.0.1 '[::ffff:10.9.0.7]' 0.0.0.0; do fetch $host; done | uniq
			for host in public.test 203.0.113.7 127.0.0.1; do if curl -s --noproxy '*' http://$host:$port/; then exit 1; fi; done
			port=81 fetch public.test`, flags)
		if got := p.Succeeds(); got != "200 200\n403 403\n403 403\n" || s.hosts() != "deep.below.test public.test" {
			w.T.Errorf("the site was reached as %q: %v", s.hosts(), p)
		}
		p.Says("--allow-host other.test:" + s.port + " .*--allow-host 10.9.0.7:" + s.port)
		for address, refused := range map[string]bool{"public.test:" + s.port: false, "other.test:" + s.port: true, "169.254.9.7:" + s.port: true} {
			if !slices.ContainsFunc(w.Entries(), func(e protocol.Entry) bool {
				return e.Action == protocol.ActionConnect && e.Text == address && e.Refused == refused
			}) {
				w.T.Errorf("the log lacks %s: %+v", address, w.Entries())
			}
		}
		w.expect(s.script()+`fetch private.test; curl -s localhost:$port`, "200 200\nhello", append(flags, "--allow-host", "10.9.0.0/24:*", "--allow-host", "localhost:"+s.port)...)
		w.expect(s.script()+`curl -s private.test:$port 127.0.0.1:$port; denied "cat `+w.Home+`/daemon.token"`, "hellohello", "--open-network")
	})
}

func TestLandlockAloneLeadsThroughTheProxy(t *testing.T) {
	w := underRun(t)
	s := newSite(t)
	w.withoutPackageManagers()
	w.expect(s.script()+`fetch public.test; fetch other.test; fetch 127.0.0.1
		for kind in tcp udp; do denied "bash -c 'echo hello > /dev/$kind/203.0.113.7/$port'"; done`,
		"200 200\n403 403\n403 403", "--landlock-only", "--allow-host", "public.test:"+s.port)
}

func TestJavaOptionsKeepTheProxy(t *testing.T) {
	underRun(t).expect(`for options in "$MAVEN_OPTS" "$GRADLE_OPTS"; do echo "$options" | grep -o 'https.proxyHost\|Xmx.*' | xargs; done`,
		"https.proxyHost Xmx1g\nhttps.proxyHost Xmx2g", "--env", "MAVEN_OPTS=-Xmx1g", "--env", "GRADLE_OPTS=-Xmx2g")
}

func TestSandboxNoNetwork(t *testing.T) {
	harness.NeedPrograms(t, "bash")
	onEachRoute(t, func(w *trial) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		harness.Must(w.T, err)
		defer listener.Close()
		connect := fmt.Sprintf(`bash -c 'echo hello > /dev/\$0/127.0.0.1/%d' $kind`, listener.Addr().(*net.TCPAddr).Port)
		w.output(`for kind in tcp udp; do sh -c "`+connect+`"; done`, "--open-network")
		w.output(`for kind in tcp udp; do denied "`+connect+`"; done; echo offline > made`, "--no-network")
		harness.Must(w.T, harness.Holds(w.At("made"), "offline\n")())
	})
}

func TestRegistriesAreThoseThatTheToolsName(t *testing.T) {
	w := underRun(t)
	s := newSite(t)
	w.withoutPackageManagers()
	// The project's own settings must not be asked.
	w.program(w.Path("bin/npm"), "if test -e project; then echo http://other.test:"+s.port+"; else echo http://registry.test:"+s.port+"/; fi")
	harness.Put(t, w.At("project"), "")
	harness.Put(t, w.Path("user/.config/pip/pip.conf"), "[global]\nindex-url = http://me:secret@localhost:"+s.port+"/simple\n")
	w.expect(s.script()+`fetch registry.test; fetch other.test; curl -s localhost:$port`, "200 200\n403 403\nhello")
}

func TestTheMachinesProxyIsUsed(t *testing.T) {
	w := underRun(t)
	upstream := newSite(t)
	w.withoutPackageManagers()
	address := "http://me:secret@10.9.0.1:" + upstream.port
	w.env = append(w.env, "HTTP_PROXY="+address, "HTTPS_PROXY="+address, "NO_PROXY=public.test")
	flags := []string{"--allow-host", "unknown.test:*", "--allow-host", "private.test:*", "--allow-host", "public.test:*"}
	w.expect(upstream.script()+`for host in unknown.test public.test other.test private.test; do fetch $host; done`, "200 200\n200 200\n403 403\n403 403", flags...)
	got := upstream.seen(func(r *http.Request) string {
		return r.Method + "," + strings.TrimSuffix(r.Host, ":"+upstream.port) + "," + r.Header.Get("Proxy-Authorization")
	})
	if want := "CONNECT,unknown.test,Basic bWU6c2VjcmV0 GET,public.test, GET,unknown.test, GET,unknown.test,Basic bWU6c2VjcmV0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheAgentsKeyStaysOutside(t *testing.T) {
	const key = "real-key-0123456789-0123456789"
	for name, c := range map[string]struct{ agent, file, content, variable string }{
		"environment": {"claude", ".claude.json", `{"approved": "` + key[len(key)-20:] + `", "projects": {"/real-key": 1}}`, "ANTHROPIC_API_KEY=" + key},
		"settings":    {"claude", ".claude/settings.json", `{"env": {"ANTHROPIC_AUTH_TOKEN": "` + key + `"}}`, "A="},
		"login":       {"codex", ".codex/auth.json", `{"OPENAI_API_KEY": "` + key + `"}`, "A="},
		"dotenv":      {"gemini", ".gemini/.env", "\ufeffexport GEMINI_API_KEY='" + key + "'\r\n", "A="},
	} {
		t.Run(name, func(t *testing.T) {
			w := underRun(t)
			api, other := newSite(t), newSite(t)
			harness.Put(t, w.Path("user", c.file), c.content)
			variable := map[string]string{"claude": "ANTHROPIC_BASE_URL", "codex": "OPENAI_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}[c.agent]
			cmd := w.WithAgent(c.agent, "run", w.Src, "--allow-host", "other.test:"+other.port, "--prompt",
				`all=$(env; find /run/awcp/state -type f -exec cat {} +); case $all in *real-key* | *9-0123456789*) exit 1; esac; base=$`+variable+`; `+
					`key=$(echo "$all" | grep -o 'awcp-stand-in-[A-Z0-9]*' | head -n 1); `+
					`for url in $base/messages http://other.test:`+other.port+`; do curl -fsS -H "Authorization: Bearer $key" -H "X-Echo: $key" $url; done; `+
					`for how in "-X TRACE $base" "--path-as-is $base/../admin" "${base%/v1}/admin"; do if curl -fs -H "X-Api-Key: $key" $how; then exit 1; fi; done; `+
					`echo {} > /run/awcp/state/auth.json`)
			cmd.Env = append(cmd.Env, c.variable, variable+"=http://private.test:"+api.port+"/v1/")
			w.Launch(cmd).Succeeds()
			describe := func(r *http.Request) string {
				return regexp.MustCompile(`awcp-stand-in-\w+`).ReplaceAllString(r.URL.Path+" "+r.Header.Get("Authorization")+" "+r.Header.Get("X-Echo"), "stand-in")
			}
			if got, leaked := api.seen(describe), other.seen(describe); got != "/v1/messages Bearer "+key+" stand-in" || leaked != "/ Bearer stand-in stand-in" {
				t.Errorf("the API got %q, and another host %q", got, leaked)
			}
			harness.Must(t, harness.Holds(w.Path("user", c.file), c.content)())
		})
	}
}
