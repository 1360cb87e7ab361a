package changeset

import "io/fs"

// Renames pairs the paths that lost a file with those that gained it, or a later version of it.
// It returns the position of the change that each file came from, by that of the change which it came to.
func Renames(changes []Change) (sources map[int]int) {
	type file struct {
		resource string
		inGit    bool
		kind     fs.FileMode
		number   uint64
	}
	sources = map[int]int{}
	taken := map[int]bool{}
	// A file that is still there itself comes before one that was saved in its place.
	for _, number := range []func(*File) uint64{func(f *File) uint64 { return f.Identity }, func(f *File) uint64 { return f.Lineage }} {
		key := func(c Change, f *File) file { return file{c.Resource, InGit(c.Path), f.Mode.Type(), number(f)} }
		left := map[file][]int{}
		for i, c := range changes {
			if c.After == nil && !taken[i] && number(c.Before) != 0 {
				left[key(c, c.Before)] = append(left[key(c, c.Before)], i)
			}
		}
		for i, c := range changes {
			if _, paired := sources[i]; paired || c.Before != nil {
				continue
			}
			if from := left[key(c, c.After)]; len(from) > 0 {
				sources[i], taken[from[0]], left[key(c, c.After)] = from[0], true, from[1:]
			}
		}
	}
	return sources
}
