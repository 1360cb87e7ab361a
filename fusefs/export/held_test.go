package export_test

import (
	"errors"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// held closes the export, and returns the content of each change that waits, or "gone".
func (r *rig) held() map[string]string {
	check(r.export.Close())
	changes := map[string]string{}
	check(export.HeldChanges(r.path("state/rw/held"), func(path string, _, after *export.Version) {
		if changes[path] = "gone"; after != nil {
			content := must(after.Open())
			defer content.Close()
			changes[path] = string(must(io.ReadAll(content)))
		}
	}))
	return changes
}

func mayFail(attempt func(client, string) error) func(client, string) error {
	return func(c client, name string) error {
		_ = attempt(c, name)
		return nil
	}
}

func TestRawClientsChangeNothingThatIsObeyed(t *testing.T) {
	attempts := map[string]func(c client, name string) error{
		"write":  func(c client, name string) error { return errors.Join(c.create(name), c.write(name)) },
		"chmod":  mayFail(func(c client, name string) error { return c.chmod(name) }),
		"remove": mayFail(func(c client, name string) error { return c.remove(name) }),
		"link": func(c client, name string) error {
			if c.link(name, "taken") == nil || c.link("sub/file", name) == nil {
				return errors.New("it got a second name")
			}
			return nil
		},
		"rename over": func(c client, name string) error {
			return errors.Join(c.create("draft"), c.write("draft"), c.rename("draft", name))
		},
		"rename away": func(c client, name string) error {
			if slices.Contains(obeyedNames, name) {
				return nil
			}
			return errors.Join(c.rename(name, "taken"), c.write("taken"), c.remove("taken"))
		},
	}
	for way, connect := range map[string]func(*rig) client{"sftp": (*rig).sftpClient, "ops": (*rig).opsClient} {
		for attempt, try := range attempts {
			t.Run(way+"/"+attempt, func(t *testing.T) {
				r := newGrantedRig(t)
				c, names := connect(r), slices.Concat(obeyedFiles, obeyedNames)
				describe := func(name string) (string, os.FileMode) {
					content, _ := os.ReadFile(r.path("lent/" + name))
					if info, err := os.Lstat(r.path("lent/" + name)); err == nil {
						return string(content), info.Mode()
					}
					return "", os.ModeIrregular
				}
				for _, name := range names {
					content, mode := describe(name)
					if err := try(c, name); err != nil {
						t.Errorf("%s: %v", name, err)
					}
					// Git pays no heed to the mode of a config, or to an empty one.
					if after, afterMode := describe(name); after != content || (afterMode != mode && !slices.Contains(harmlessWhenEmpty, name)) {
						t.Errorf("%s is %v %q at the source", name, afterMode, after)
					}
				}
				if held := r.held(); attempt == "write" || attempt == "rename over" {
					for _, name := range names {
						if held[name] != "changed" {
							t.Errorf("%s waits as %q", name, held[name])
						}
					}
				}
			})
		}
	}
}

var harmlessWhenEmpty = []string{".git/config", ".git/modules/lib/config", ".git/config.worktree", ".git/worktrees/side/config.worktree", "team.gitconfig", "later.gitconfig"}

func TestAHandleCannotFollowItsFileIntoSettings(t *testing.T) {
	for name, move := range map[string][2]string{"the file": {"new/tasks.json", ".mcp.json"}, "its folder": {"new", ".vscode"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c := r.sftp()
			check(c.Mkdir("/rw/new"))
			file := must(c.Create("/rw/new/tasks.json"))
			must(file.Write([]byte("first")))
			check(c.PosixRename("/rw/"+move[0], "/rw/"+move[1]))
			if _, err := file.Write([]byte("second")); err == nil {
				t.Error("a write to the file that was left behind passed for done")
			}
			if held := r.held(); len(held) != 1 || held[".mcp.json"]+held[".vscode/tasks.json"] != "first" {
				t.Errorf("held: %q", held)
			}
		})
	}
}

func TestHeldChangesOutlastTheExport(t *testing.T) {
	r := newSource(t)
	check(os.WriteFile(r.path("lent/.envrc"), []byte("owner's"), 0o644))
	r.lend(protocol.Grants{})
	c := r.sftpClient()
	check(errors.Join(c.create(".mcp.json"), c.remove(".envrc"), r.export.Close()))
	log := must(os.OpenFile(r.path("state/rw/held/log"), os.O_WRONLY|os.O_APPEND, 0))
	must(log.Write([]byte{0xa1, 0x45, 't'})) // a record that was cut short
	check(log.Close())

	r.lend(protocol.Grants{})
	c = r.sftpClient()
	if names := c.list("."); !slices.Contains(names, ".mcp.json") || slices.Contains(names, ".envrc") {
		t.Errorf("the task sees %q", names)
	}
	check(c.create(".zshrc"))
	if held := r.held(); len(held) != 3 || held[".mcp.json"] != "changed" || held[".zshrc"] != "changed" || held[".envrc"] != "gone" {
		t.Errorf("held: %q", held)
	}
}
