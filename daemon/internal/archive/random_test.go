package archive

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// scramble makes random changes. Its few names make the two sides meet often.
func (r *trip) scramble(root, who string, random *rand.Rand, steps int) {
	for step := range steps {
		files, dirs := r.list(root), []string{"."}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if files[name].Mode.IsDir() {
				dirs = append(dirs, name)
			}
		}
		pick := func() string {
			return path.Join(dirs[random.IntN(len(dirs))], []string{"a", "a-", "b"}[random.IntN(3)])
		}
		name, text := pick(), fmt.Sprint(who, step)
		f, exists := files[name]
		switch verb := []string{"write", "write", "mkdir", "mkdir", "link", "rm", "mv", "chmod", "touch"}[random.IntN(9)]; {
		case verb == "mv":
			_ = perform(root, verb, name, pick()) // many moves are impossible
		case verb == "chmod" && exists && f.Mode != fs.ModeSymlink:
			must(r.t, perform(root, verb, name, fmt.Sprint(0o700|random.IntN(0o100))))
		case verb == "touch" && exists:
			must(r.t, perform(root, verb, name, fmt.Sprint(random.Int64N(2e18))))
		case verb == "write" && exists && f.Mode.IsRegular():
			must(r.t, perform(root, verb, name, text))
		case verb != "chmod" && verb != "touch":
			r.act(root, fmt.Sprintf("rm %s; %s %[1]s %[3]s", name, verb, text))
		}
	}
}

func TestRandomEdits(t *testing.T) {
	for seed := range testenv.Size[uint64](20, 300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, random := newTrip(t, ""), rand.New(rand.NewPCG(seed, 0))
			r.scramble(r.src, "base", random, 30)
			for _, name := range slices.Sorted(maps.Keys(r.list(r.src))) {
				must(t, touch(path.Join(r.src, name), random.Int64N(1e18)))
			}
			sent := r.send().list(r.src)
			equal(t, "the copy", r.list(r.copy), sent)
			r.scramble(r.copy, "task", random, 12)
			if seed%3 == 0 {
				equal(t, "conflicts", len(r.merge(r.result())), 0)
				equal(t, "the source", r.list(r.src), r.list(r.copy))
				return
			}
			r.scramble(r.src, "owner", random, 12)
			theirs, ours := r.list(r.copy), r.list(r.src)
			conflicts := r.merge(r.result())
			checkThreeWay(t, sent, theirs, ours, r.list(r.src), conflicts)
		})
	}
}
