package agent

const (
	maxText = 256 << 10
	maxLine = 4 << 20
)

// lines splits a stream in bounded memory. It shortens long JSON strings as they
// pass, so that an event keeps its meaning however much text it carries. What is
// still longer than maxLine is cut off.
type lines struct {
	take func(line []byte)

	line     []byte
	inString bool
	length   int  // of the current string
	escaped  bool // the last byte began an escape
	digits   int  // of a \u escape, still to come
	dropping bool
}

func (l *lines) Write(data []byte) (int, error) {
	for _, b := range data {
		if b == '\n' {
			l.flush()
		} else if l.keeps(b) && len(l.line) < maxLine {
			l.line = append(l.line, b)
		}
	}
	return len(data), nil
}

func (l *lines) keeps(b byte) bool {
	switch l.length++; {
	case l.escaped:
		if l.escaped = false; b == 'u' {
			l.digits = 4
		}
	case l.digits > 0:
		l.digits--
	case b == '"':
		l.inString, l.length, l.dropping = !l.inString, 0, false
	case l.inString:
		l.escaped = b == '\\'
		if startsRune := b&0xc0 != 0x80; startsRune && l.length > maxText && !l.dropping {
			l.line, l.dropping = append(l.line, "…"[:min(3, maxLine-len(l.line))]...), true
		}
	}
	return !l.dropping
}

func (l *lines) flush() {
	if len(l.line) > 0 {
		l.take(l.line)
	}
	*l = lines{take: l.take, line: l.line[:0]}
}
