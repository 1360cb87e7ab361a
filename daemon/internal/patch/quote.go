package patch

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// quote returns a name as one word of printable ASCII, in the C notation that git reads.
func quote(name string) string {
	var text strings.Builder
	for _, c := range []byte(name) {
		switch i := strings.IndexByte("\t\n\r\"\\", c); {
		case i >= 0:
			text.Write([]byte{'\\', `tnr"\`[i]})
		case c < ' ' || c > '~':
			fmt.Fprintf(&text, `\%03o`, c)
		default:
			text.WriteByte(c)
		}
	}
	if text.Len() == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + text.String() + `"`
}

// readable quotes only a name that a terminal would not show as it is.
func readable(name string) string {
	if utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == '"' || !unicode.IsPrint(r) }) {
		return name
	}
	return quote(name)
}
