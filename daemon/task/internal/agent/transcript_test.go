package agent

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func load(t *testing.T, name string) *Preset {
	t.Helper()
	p, err := Load(t.TempDir(), name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTranscripts(t *testing.T) {
	const claudeDone = `{"type":"result","subtype":"success","is_error":false,"result":"Fixed."}`
	for name, c := range map[string]struct {
		output, progress, stray, summary, failure string
		exit                                      error
	}{
		"claude completes": {
			output: "Update available\n" + `{"type":"assistant","message":{"content":[{"type":"text","text":"Let me\nlook."},{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}` +
				"\r\n\n" + `{"type":"user","message":{"content":"ignored"}}` + "\n" + claudeDone,
			progress: "Let me look.|Bash ls", stray: "Update available\n", summary: "Fixed.",
		},
		"claude is refused":     {output: `{"type":"result","subtype":"success","is_error":true,"result":"Log in"}`, failure: "claude failed: Log in"},
		"claude breaks":         {output: `{"type":"result","is_error":true,"errors":["a","b"]}`, exit: errors.New("status 1"), failure: "claude failed: a, b"},
		"claude exits badly":    {output: claudeDone, exit: errors.New("status 3"), failure: "status 3"},
		"claude is cut off":     {output: claudeDone[:20], stray: claudeDone[:20] + "\n", failure: "without its final event"},
		"codex fails":           {output: `{"type":"turn.failed","error":{"message":"quota"}}`, failure: "codex failed: quota"},
		"gemini gives no cause": {output: `{"type":"result","status":"error"}`, failure: "no reason"},
		"codex recovers": {
			output: `{"type":"error","message":"retrying"}
				{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a"},{"path":"b"}]}}
				{"type":"item.completed","item":{"type":"agent_message","text":"Fixed."}}
				{"type":"turn.completed"}`,
			progress: "retrying|edit a, b|Fixed.", summary: "Fixed.",
		},
		"gemini completes": {
			output: `{"type":"message","role":"assistant","content":"Looking.","delta":true}
				{"type":"tool_use","tool_name":"read_file","parameters":{"file_path":"a"}}
				{"type":"message","role":"user","content":"ignored"}
				{"type":"message","role":"assistant","content":"Fix","delta":true}
				{"type":"message","role":"assistant","content":"ed.","delta":true}
				{"type":"result","status":"success"}`,
			progress: "read_file a", summary: "Fixed.",
		},
		"gemini gives the cause first": {
			output:   `{"type":"error","severity":"error","message":"loop"}` + "\n" + `{"type":"result","status":"error"}`,
			progress: "loop", failure: "gemini failed: loop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var progress []string
			var stray strings.Builder
			transcript := load(t, strings.Fields(name)[0]).Transcript(func(m string) { progress = append(progress, m) }, &stray)
			for part := range slices.Chunk([]byte(c.output), 7) {
				_, _ = transcript.Write(part)
			}
			result, err := transcript.Conclude(c.exit)
			if (err == nil) != (c.failure == "") || (err != nil && !strings.Contains(err.Error(), c.failure)) {
				t.Errorf("error %v, want %q", err, c.failure)
			}
			if strings.Join(progress, "|") != c.progress || stray.String() != c.stray || result.Summary != c.summary {
				t.Errorf("progress %q, stray %q, summary %q", progress, &stray, result.Summary)
			}
		})
	}
}

func TestLongLinesKeepTheirMeaning(t *testing.T) {
	transcript := load(t, "claude").Transcript(nil, io.Discard)
	_, _ = io.WriteString(transcript, strings.Repeat("x", 2*maxLine)+"\n")
	_, _ = io.WriteString(transcript, `{"result":"`+strings.Repeat("y", 2*maxLine)+`","type":"result","is_error":false}`)
	result, err := transcript.Conclude(nil)
	if err != nil || result.Summary != strings.Repeat("y", maxText)+"…" || cap(transcript.line) >= 2*maxLine {
		t.Errorf("error %v, a summary of %d bytes, a buffer of %d", err, len(result.Summary), cap(transcript.line))
	}
}

func TestStringsAreCutBetweenCharacters(t *testing.T) {
	const awkward = `\"\\\u00e9é語`
	for shift := range len(awkward) {
		var text string
		var err error
		l := lines{take: func(line []byte) { err = json.Unmarshal(line, &text) }}
		_, _ = io.WriteString(&l, `"`+strings.Repeat("x", maxText-shift)+awkward+awkward+"\"\n")
		if err != nil || !strings.HasSuffix(text, "…") || strings.ContainsRune(text, utf8.RuneError) {
			t.Errorf("shifted by %d: %v, %q", shift, err, strings.TrimLeft(text, "x"))
		}
	}
}
