package confine

import "path"

// Locate returns a path that leads to the file now, or nothing. It searches the
// tree once for each time that the file has been moved.
func (f *File) Locate() string {
	if f.path == "" {
		return ""
	}
	if entry, err := f.root.Entry(f.path); err == nil {
		st, _ := entry.Unveiled().Stat()
		if entry.Dir.Close(); st.Key == f.Opened.Key {
			return f.path
		}
	}
	f.path = ""
	if st, err := f.Stat(); err == nil && st.Nlink > 0 {
		f.path = f.search(".")
	}
	return f.path
}

func (f *File) search(rel string) string {
	dir, err := f.root.Dir(rel)
	if err != nil {
		return ""
	}
	names, _ := dir.Names()
	var below []string
	for _, name := range names {
		switch st, _ := (Entry{dir, name, true}).Stat(); {
		case st.Key == f.Opened.Key:
			dir.Close()
			return path.Join(rel, name)
		case st.Mode.IsDir():
			below = append(below, path.Join(rel, name))
		}
	}
	dir.Close()
	for _, sub := range below {
		if found := f.search(sub); found != "" {
			return found
		}
	}
	return ""
}
