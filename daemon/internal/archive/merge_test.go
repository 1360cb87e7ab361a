package archive

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// actions are what either side can do to x, by what x was. WHO stands for the side.
var actions = map[string][]string{
	"": {"", "write x WHO", "write x same", "link x WHO", "link x same", "mkdir x", "mkdir x; write x/WHO WHO", "mkdir x; write x/f WHO"},
	"write x base": {
		"", "write x WHO", "write x same", "rm x", "chmod x MODE", "touch x TIME", "write x same; chmod x MODE", "mv x X",
		"rm x; link x WHO", "rm x; link x base", "rm x; mkdir x", "rm x; mkdir x; write x/f WHO",
	},
	"link x base": {"", "rm x; link x WHO", "rm x; link x same", "rm x", "touch x TIME", "rm x; write x WHO", "rm x; mkdir x; write x/f WHO"},
	"mkdir x; write x/f base": {
		"", "write x/f WHO", "write x/WHO WHO", "mkdir x/d; write x/d/f WHO", "rm x/f", "rm x", "chmod x MODE", "touch x TIME", "mv x X",
		"rm x; write x WHO", "rm x; link x WHO",
	},
}

var (
	asTask  = strings.NewReplacer("WHO", "task", "MODE", "0o700", "TIME", "1111111111000000001")
	asOwner = strings.NewReplacer("WHO", "owner", "MODE", "0o750", "TIME", "1222222222000000002")
)

func TestEveryPairing(t *testing.T) {
	for base, scripts := range actions {
		for _, task := range scripts {
			for _, owner := range scripts {
				t.Run(base+"|"+task+"|"+owner, func(t *testing.T) {
					r := newTrip(t, base).send()
					sent := r.list(r.src)
					r.act(r.copy, asTask.Replace(task))
					r.act(r.src, asOwner.Replace(owner))
					theirs, ours := r.list(r.copy), r.list(r.src)
					conflicts := r.merge(r.result())
					switch end := r.list(r.src); {
					case owner == "":
						equal(t, "the source", end, theirs)
					case task == "":
						equal(t, "the source", end, ours)
					case task == owner && !strings.Contains(task, "WHO"):
						equal(t, "the source", texts(end), texts(ours))
					default:
						checkThreeWay(t, sent, theirs, ours, end, conflicts)
						return
					}
					equal(t, "conflicts", len(conflicts), 0)
				})
			}
		}
	}
}

// checkThreeWay checks that each side's versions are where they belong, and that nothing else is there.
func checkThreeWay(t *testing.T, sentFiles, theirFiles, ourFiles, endFiles map[string]file, conflicts []protocol.Conflict) {
	t.Helper()
	sent, theirs, ours, end := texts(sentFiles), texts(theirFiles), texts(ourFiles), texts(endFiles)
	reported := map[string]string{}
	for _, c := range conflicts {
		reported[c.Path] = c.SavedAs
	}
	var where func(name string) string
	where = func(name string) string {
		if name == "." {
			return name
		} else if reported[name] != "" {
			return reported[name]
		}
		return path.Join(where(path.Dir(name)), path.Base(name))
	}
	want := map[string]string{}
	for name, text := range ours {
		_, listed := reported[name]
		if text != sent[name] || text == theirs[name] {
			want[name] = text
		} else if listed && text != "/" {
			t.Errorf("%q is in conflict, though the owner left it alone", name)
		}
		if text != sent[name] && sent[name] != "" && theirs[name] == "" && !listed {
			t.Errorf("%q was changed by the owner and deleted by the task, and is not reported", name)
		}
	}
	for name, text := range theirs {
		if text == sent[name] {
			continue
		}
		if other := want[where(name)]; other != "" && other != text {
			t.Errorf("%q is %q and %q, and not reported", name, other, text)
		}
		want[where(name)] = text
	}
	for name := range maps.Clone(want) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			want[dir] = "/"
		}
	}
	equal(t, "the source", end, want)
	for name, f := range endFiles {
		s, o, th := sentFiles[name].Mode, ourFiles[name].Mode, theirFiles[name].Mode
		if s == 0 || o == 0 || th == 0 || s.Type() != o.Type() || s.Type() != th.Type() {
			continue
		}
		if _, listed := reported[name]; o == s && !listed {
			o = th
		}
		equal(t, "the mode of "+name, f.Mode, o)
	}
}

func TestOddNamesInConflict(t *testing.T) {
	long := strings.Repeat("é", 127)
	names := []string{long + "1", long + "2", "a" + long, "plain"}
	if probe := filepath.Join(t.TempDir(), "\xff"); os.WriteFile(probe, nil, 0o600) == nil {
		names = append(names, "\xff\\", strings.Repeat("\x80", 255))
	}
	r := newTrip(t, "").send()
	for _, name := range names {
		r.act(r.copy, "write "+name+" task"+name)
		r.act(r.src, "write "+name+" owner")
	}
	r.act(r.src, "write plain"+conflict+" taken")
	theirs, ours := r.list(r.copy), r.list(r.src)
	conflicts := r.merge(r.result())
	checkThreeWay(t, nil, theirs, ours, r.list(r.src), conflicts)
	for _, c := range conflicts {
		if utf8.ValidString(c.Path) && !utf8.ValidString(c.SavedAs) {
			t.Errorf("%q ends in half a letter", c.SavedAs)
		}
	}
}

func TestSourceThatIgnoresCase(t *testing.T) {
	r := newTrip(t, "write file kept; mkdir dir; write dir/f inner; mkdir empty").send()
	r.act(r.copy, "mv file FILE; mv dir DIR; mv empty EMPTY; write NEW 1; write New 2; write new 3")
	if len(r.list(r.copy)) != 7 {
		t.Skip("the task's copy ignores case too")
	}
	r.source = hooked{Target: r.source, spell: strings.ToLower}
	changes := r.result()
	for range 2 {
		equal(t, "conflicts", len(r.merge(changes)), 2)
		equal(t, "the source", texts(r.list(r.src)), map[string]string{
			"file": "kept", "dir": "/", "dir/f": "inner", "empty": "/", "new": "1", "new" + conflict: "2", "new" + conflict + "-2": "3",
		})
	}
}

func TestDirectoryKeepsItsSpecialBits(t *testing.T) {
	r := newTrip(t, "mkdir d; chmod d 0o1777").send()
	r.act(r.copy, "chmod d 0o770")
	r.merge(r.result())
	equal(t, "the mode", r.list(r.src)["d"].Mode, fs.ModeDir|fs.ModeSticky|0o770)
}

func TestFullDiskChangesNothing(t *testing.T) {
	r := newTrip(t, "write a precious; write b old; mkdir closed; write closed/f old; chmod closed 0o555").send()
	r.act(r.copy, "mv a moved; mkdir a; mv moved a/a; rm b; write closed/f new; mkdir new; write new/f new")
	before, changes := r.list(r.src), r.result()
	for room := range 3 {
		_, err := changeset.Apply(t.Context(), hooked{Target: r.source, before: func(verb string) error {
			if verb == "write" {
				if room--; room < 0 {
					return syscall.ENOSPC
				}
			}
			return nil
		}}, changes, changeset.KeepBoth, tag)
		equal(t, "failed", err != nil, true)
		equal(t, "the source", r.list(r.src), before)
	}
	r.merge(changes)
	equal(t, "the source", r.list(r.src), r.list(r.copy))
}

func TestOwnerWritesDuringTheMerge(t *testing.T) {
	r := newTrip(t, "write edited base; write deleted base").send()
	r.act(r.copy, "write edited task; rm deleted; write new task")
	changes, once := r.result(), "write edited owner; write deleted owner; write new owner"
	r.source = hooked{Target: r.source, before: func(verb string) error {
		if verb == "sync" {
			r.act(r.src, once)
			once = ""
		}
		return nil
	}}
	equal(t, "conflicts", len(r.merge(changes)), 3)
	equal(t, "the source", texts(r.list(r.src)), map[string]string{
		"edited": "owner", "deleted": "owner", "new": "owner", "edited" + conflict: "task", "new" + conflict: "task",
	})
}

func TestMergeCutShortAtEveryStep(t *testing.T) {
	begin := func(t *testing.T) (*trip, []changeset.Change) {
		r := newTrip(t, `write edit 1; write both 2; write gone 3; write kept 4; write todir 5; write fought 6; write mode 7; link link 8;
			mkdir tofile; write tofile/f 9; mkdir lost; write lost/f 10; mkdir tree; mkdir tree/d; write tree/d/f 11`).send()
		r.act(r.copy, `write edit task1; write both task2; rm gone; rm kept; rm todir; mkdir todir; mkdir todir/d; write todir/d/f task3;
			rm fought; mkdir fought; write fought/f task4; chmod mode 0o700; rm link; link link task5; rm tofile; write tofile task6;
			write lost/f task7; write lost/new task8; rm tree; mkdir closed; write closed/f task9; chmod closed 0o555`)
		r.act(r.src, "chmod edit 0o600; write both owner1; write kept owner2; write fought owner3; rm lost")
		for _, root := range []string{r.copy, r.src} {
			for name, f := range r.list(root) {
				if f.Mtime != 1e18+1 {
					must(t, touch(filepath.Join(root, name), 11e17))
				}
			}
		}
		return r, r.result()
	}
	end := func(r *trip) map[string]file {
		files := r.list(r.src)
		for name, f := range files {
			if f.Mode.IsDir() {
				files[name] = file{Mode: f.Mode}
			}
		}
		return files
	}
	whole, changes := begin(t)
	var steps []string
	whole.source = hooked{Target: whole.source, before: func(verb string) error {
		steps = append(steps, verb)
		return nil
	}}
	conflicts := whole.merge(changes)
	if first := slices.Index(steps, "sync"); slices.Index(steps, "remove") < first || slices.Index(steps, "rename") < first || steps[len(steps)-1] != "sync" {
		t.Errorf("a power cut could lose something: %v", steps)
	}
	for left, verb := range steps {
		t.Run(verb, func(t *testing.T) {
			r, changes := begin(t)
			_, err := changeset.Apply(t.Context(), hooked{Target: r.source, before: func(string) error {
				if left--; left < 0 {
					return syscall.EIO // from here on, as for a process that has died
				}
				return nil
			}}, changes, changeset.KeepBoth, tag)
			equal(t, "failed", err != nil, true)
			equal(t, "conflicts", r.merge(changes), conflicts)
			equal(t, "the source", end(r), end(whole))
		})
	}
}
