package toolchain

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// surveyWith looks at a machine whose user has those files.
func surveyWith(t *testing.T, files map[string]string) *Machine {
	t.Helper()
	home := paths.Resolve(t.TempDir())
	for name, text := range files {
		if err := WriteFiles(home, map[string][]byte{name: []byte(text)}); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"GOENV", "GOPROXY", "XDG_CONFIG_HOME", "CARGO_HOME", "PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	return Survey(home, nil, nil)
}

func TestSettingsKeepRegistriesAndLoseCredentials(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		".npmrc": {
			"@team:registry = https://me:secret@registry.test/\n; registry=https://secret.test\n//registry.test/:_authToken=secret\n_auth=secret\n",
			"@team:registry=https://registry.test/\n",
		},
		".config/go/env": {"GOPROXY=https://me:se@cret@registry.test/,direct\nGOAUTH=secret\n", "GOPROXY=https://registry.test/,direct\n"},
		".config/pip/pip.conf": {
			"[global]\nproxy: http://secret.test\n  secret\nextra-index-url =\n    https://secret@registry.test/\n    https://other.test/\n[list]\nformat = secret\n",
			"[global]\nextra-index-url=\n  https://registry.test/\n  https://other.test/\n",
		},
		".cargo/config.toml": {
			"[registries.team]\ntoken = \"secret\"\n  index = \"sparse+https://registry.test/\" # token: secret\n[env]\nKEY = \"secret\"\n",
			"[registries.team]\nindex=\"sparse+https://registry.test/\"\n",
		},
		".m2/settings.xml": {
			`<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="urn:x"><servers><server><password>secret</password></server></servers>
			<mirrors><mirror><id>m</id><url> https://secret@registry.test/ </url><mirrorOf>*</mirrorOf></mirror></mirrors>
			<profiles><profile><id>p</id><properties><key>secret</key></properties></profile></profiles></settings>`,
			"<url>https://registry.test/</url>",
		},
	} {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			m := surveyWith(t, map[string]string{name: text})
			got, urls := string(m.Files[name]), strings.Join(m.URLs, " ")
			if !strings.Contains(got, c.want) || strings.Contains(got+urls, "cret") || !strings.Contains(urls, "https://registry.test/") {
				t.Errorf("%s becomes:\n%s\nwith the registries %s", name, got, urls)
			}
		}
	}
}

func TestTheToolsNameTheirRegistries(t *testing.T) {
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"dl": "https://downloads.test/{crate}"}`)
	}))
	defer index.Close()
	// These keep the tools working from another home.
	home, _ := os.UserHomeDir()
	if os.Getenv("RUSTUP_HOME") == "" {
		t.Setenv("RUSTUP_HOME", home+"/.rustup")
	}
	m := surveyWith(t, map[string]string{
		".config/go/env": "GOPROXY=https://go.test,direct\nGOSUMDB=sums.test+key\n", ".npmrc": "registry=https://npm.test/\n",
		".config/go/telemetry/mode": "off", // or a child of go's would go on writing there
		".config/pip/pip.conf":      "[global]\nindex-url = https://pip.test/simple\n",
		".cargo/config.toml":        "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+" + index.URL + "/'\n",
		".m2/settings.xml":          "<settings><mirrors><mirror><id>m</id><url>https://maven.test/</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>",
	})
	for program, want := range map[string][]string{
		"go": {"https://go.test", "https://sums.test"}, "npm": {"https://npm.test/"}, "python3": {"https://pip.test/simple"},
		"cargo": {index.URL + "/config.json"}, "mvn": {"https://maven.test/"},
	} {
		t.Run(program, func(t *testing.T) {
			if program != "go" && program != "npm" {
				testenv.Soak(t)
			}
			if _, err := exec.LookPath(program); err != nil {
				testenv.Skip(t, program+" is not installed")
			}
			if got := m.ask(t.Context(), questionFor(program), t.TempDir()); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	if got := follow(t.Context(), index.URL, questionFor("cargo").Follow); !slices.Equal(got, []string{"https://downloads.test/{crate}"}) {
		t.Errorf("the index leads to %q", got)
	}
}

func questionFor(program string) (found question) {
	for _, t := range toolchains() {
		if i := slices.IndexFunc(t.Ask, func(q question) bool { return q.Command[0] == program }); i >= 0 {
			found = t.Ask[i]
		}
	}
	return found
}
