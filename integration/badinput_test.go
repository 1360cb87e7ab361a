//go:build linux

package integration

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// refuses checks for a failure with a message of one line, and no mount.
func (w *world) refuses(p *process, phrases ...string) {
	w.t.Helper()
	p.fails(phrases...)
	if strings.Count(p.stderr.String(), "\n") != 1 || len(w.mounts()) > 0 {
		w.t.Errorf("want one line and no mounts, have %q and %v", w.mounts(), p)
	}
}

func TestBadArguments(t *testing.T) {
	w := newWorld(t)
	put(t, w.path("notes"), "precious")
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer busy.Close()
	website := httptest.NewServer(http.NotFoundHandler())
	defer website.Close()
	expand := strings.NewReplacer("BUSY", busy.Addr().String(), "CLOSED", freeAddress(), "WEBSITE", website.URL, "URL", w.startExecutor().url)
	for line, phrases := range map[string][]string{
		"run missing -- true":                               {"does not exist", "check the path"},
		"run notes -- true":                                 {"not a directory"},
		"run . -- true":                                     {"never lent", "AWCP_HOME"},
		"run home/leases -- true":                           {"never lent"},
		"run src true":                                      {"DIR -- COMMAND", "--help"},
		"run src --ttl 30 -- true":                          {"with a unit"},
		"run src --ttl":                                     {"needs a value"},
		"run src --frobnicate -- true":                      {"frobnicate", "--help"},
		"frobnicate":                                        {"no command"},
		"share missing --ticket t":                          {"does not exist"},
		"share src --ticket t --listen BUSY":                {"already in use", "--listen"},
		"share src --ticket notes":                          {"is not a ticket"},
		"share src --ticket missing/t":                      {"cannot write the ticket"},
		"executor --listen BUSY -- sh":                      {"already in use", "--listen"},
		"executor -- no-such-agent":                         {"no-such-agent", "install it"},
		"daemon --listen BUSY":                              {"already in use"},
		"delegate missing --peer URL --prompt x":            {"does not exist"},
		"delegate src src --peer URL --prompt x":            {"two resources"},
		"delegate ..=src --peer URL --prompt x":             {"cannot name a resource"},
		"delegate src --peer CLOSED --prompt x":             {"cannot reach", "is running there"},
		"delegate src --peer WEBSITE --prompt x":            {"404", "executor's URL"},
		"delegate src --peer ftp://localhost --prompt x":    {"not an executor's URL"},
		"delegate src --peer URL --prompt x --token secret": {"did not accept the token", "--token"},
		"status 0123456789":                                 {"no lease", "awcp-mount list"},
		"mount missing src":                                 {"cannot read the ticket"},
		"mount notes src":                                   {"is not a ticket"},
	} {
		w.mkdir("home/leases")
		w.refuses(w.start(strings.Fields(expand.Replace(line))...), phrases...)
	}
	must(t, holds(w.path("notes"), "precious")())
	w.refuses(w.start("run", "", "--", "true"), "empty")
}

func TestPatternsThatWouldMatchNothing(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir docs; touch a,b")
	for _, command := range []string{"run src", "share src --ticket t", "delegate src --peer build --prompt x", "mcp --allow-dir src"} {
		for pattern, phrase := range map[string]string{w.at("docs"): `write "/docs"`, "./src/docs/*.md": `write "/docs/*.md"`, "*.log,*.tmp": "repeat the flag"} {
			args := append(strings.Fields(command), "--hide", pattern)
			if args[0] == "run" {
				args = append(args, "--", "true")
			}
			w.refuses(w.start(args...), phrase)
		}
	}
	w.refuses(w.start("run", "--hide", "a.log", "b.log", "src", "--", "true"), "quote it")
	w.mkdir("src/src/docs")
	if listing := w.start("run", "src", "--hide", `a\,b`, "--hide", "src/docs", "--", "find", ".", "-mindepth", "1").succeeds(); len(strings.Fields(listing)) != 2 {
		t.Errorf("the task saw %q", listing)
	}
	w.sh(w.at("docs"), w.binary+" run .. --hide '**/x' --hide build/out -- true")
}

func TestTickets(t *testing.T) {
	w := newWorld(t)
	s := w.shareOnly(sharing{})
	if info, err := os.Stat(s.ticket); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the ticket: %v, %v", info, err)
	}
	content, err := os.ReadFile(s.ticket)
	must(t, err)
	text := string(content)
	mount := func(text string) *process {
		put(t, w.path("copy"), text)
		return w.start("mount", w.path("copy"), s.mnt+"/")
	}
	for _, saved := range []string{"\ufeff" + strings.ReplaceAll(text, "\n", " \r\n  "), strings.ReplaceAll(text, "\n", "")} {
		p := mount(saved)
		p.says("Mounted")
		p.stop()
	}
	w.refuses(mount(text[:len(text)/2]), "damaged", "copy it again")
	w.refuses(mount(text[:200]+string(text[200]^1)+text[201:]), "damaged")
	w.refuses(mount(strings.Replace(text, "-1:", "-2:", 1)), "upgrade")
	w.refuses(w.start("mount", s.ticket, "missing"), "does not exist", "mkdir")
	w.refuses(w.start("mount", s.ticket, s.ticket), "not a directory")

	s.share.stop()
	w.ends(protocol.StateCompleted, "")
	w.refuses(mount(text), "cannot reach", "still running")
	s.startShare()
	w.refuses(mount(text), "does not honour this ticket")

	brief := w.shareOnly(sharing{shareFlags: []string{"--ttl", "1s"}})
	brief.share.fails("the lease expired")
	w.refuses(w.start("mount", brief.ticket, s.mnt), "the ticket expired", "share the directory again")
}

func TestWithoutFUSE(t *testing.T) {
	needRoot(t)
	needPrograms(t, "unshare")
	w := newWorld(t)
	s := w.shareOnly(sharing{})
	for _, args := range [][]string{{"run", w.src, "--", "true"}, {"mount", s.ticket, s.mnt}} {
		hidden := append([]string{"--mount", "sh", "-ec", `mount -t tmpfs none /dev; exec "$@"`, "sh", w.binary}, args...)
		w.refuses(w.launch(w.command("unshare", hidden...)), "FUSE is missing", "modprobe fuse")
	}
}
