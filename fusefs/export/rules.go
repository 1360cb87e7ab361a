package export

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/grant"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const maxRulesFile = 1 << 20

// ReadGrants returns the rules in dir's .awcprules file, if it has one, followed
// by those given, so that these have the last word. It checks them all.
func ReadGrants(dir string, given protocol.Grants) (protocol.Grants, error) {
	path := filepath.Join(dir, rules.File)
	own, err := readRules(path)
	if err != nil {
		return given, fmt.Errorf("%s: %w", path, err)
	}
	given.Hide, given.Protect, given.Allow = slices.Concat(own.Hide, given.Hide), slices.Concat(own.Protect, given.Protect), slices.Concat(own.Allow, given.Allow)
	given.Ask, given.Local = slices.Concat(own.Ask, given.Ask), slices.Concat(own.Local, given.Local)
	for _, patterns := range [][]string{given.Hide, given.Protect, given.Allow, given.Ask} {
		if _, err := rules.Compile(patterns); err != nil {
			return given, err
		}
	}
	if *cmp.Or(given.MaxWrite, new(int64)) < 0 || *cmp.Or(given.MaxDeletes, new(int64)) < 0 {
		return given, errors.New("a limit cannot be below zero")
	}
	return given, grant.CheckLocal(dir, given.Local)
}

// misreadings find what looks like one thing, and is another to git. Each is held against a pattern that has lost its escaped characters.
var misreadings = []struct {
	*regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`\{.*,.*\}`), `braces do not make a choice here; give each pattern its own line, or write \{ for a brace`},
	{regexp.MustCompile(`[\s\p{Zs},;]`), `give each pattern its own line, or put \ before a space, a comma or a semicolon that is part of a name`},
	{regexp.MustCompile(`\\`), `separate folders with /, and not with \`},
	{regexp.MustCompile(`^!?(~/|\$\{?[A-Z_]+\}?/)`), "a pattern starts at the top of the lent directory, and knows no home folder or variable"},
}

// escaped matches a backslash that has a purpose, with the character after it.
var escaped = regexp.MustCompile(`\\[^\pL\pN._-]`)

// misleading returns the remedy for a pattern, in the rules of dir, that would not match what it seems to. Or it returns nothing.
func misleading(pattern, dir string) string {
	for _, misreading := range misreadings {
		if misreading.MatchString(escaped.ReplaceAllString(pattern, "x")) {
			return misreading.remedy
		}
	}
	// A project in /app may well have a folder named app.
	if rest, absolute := strings.CutPrefix(strings.TrimPrefix(pattern, "!"), dir+"/"); absolute {
		if _, err := os.Lstat(filepath.Join(dir, dir)); err != nil {
			return fmt.Sprintf("a pattern starts at the top of the lent directory, so write %q", "/"+rest)
		}
	}
	return ""
}

func readRules(path string) (grants protocol.Grants, err error) {
	// Through a link, a task could change the rules of the next lease.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return grants, nil
	}
	if err != nil {
		return grants, fmt.Errorf("%w; it must be a readable file, and no symlink", errors.Unwrap(err))
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() > maxRulesFile {
		return grants, cmp.Or(err, errors.New("it is larger than 1 MiB"))
	}
	lists := map[string]*[]string{"hide": &grants.Hide, "protect": &grants.Protect, "allow": &grants.Allow, "ask": &grants.Ask, "local": &grants.Local}
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	for n := 1; lines.Scan(); n++ {
		line := strings.TrimSpace(lines.Text())
		if line == "" || (line[0] == '#' && !strings.Contains(line, "\r")) {
			continue
		}
		verb := strings.Fields(line)[0]
		pattern := strings.TrimSpace(line[len(verb):])
		list := lists[strings.ToLower(verb)]
		// A rule that silently matched nothing would leak what it was meant to hide.
		if list == nil || strings.Contains(pattern, " #") || strings.Contains(line, "\r") || strings.Contains(pattern, "\t") || strings.IndexAny(pattern, `"'“‘`) == 0 {
			return grants, fmt.Errorf("line %d is %.200q; write hide, protect, ask, allow or local and then one pattern, with no quotes or comment, and end lines with LF or CRLF", n, line)
		}
		if _, err := rules.Compile([]string{pattern}); err != nil {
			return grants, fmt.Errorf("line %d: %w", n, err)
		}
		if remedy := misleading(pattern, filepath.Dir(path)); remedy != "" {
			return grants, fmt.Errorf("line %d is %.200q; %s", n, line, remedy)
		}
		*list = append(*list, pattern)
	}
	return grants, lines.Err()
}
