package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTokensAsEditorsSaveThem(t *testing.T) {
	for saved, complaint := range map[string]string{
		"\ufeffABCD \r\n": "", "AB\n  CD\n": "", "\xff\xfeA\x00B\x00C\x00D\x00\r\x00\n\x00": "",
		"\r\n": "is empty", "A\x00B\x00": "printable ASCII",
	} {
		home := t.TempDir()
		if err := os.WriteFile(filepath.Join(home, DaemonToken), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		token, err := Token(home, DaemonToken)
		if (complaint == "" && token != "ABCD") || (complaint != "" && (err == nil || !strings.Contains(err.Error(), complaint))) {
			t.Errorf("%q gives %q, %v", saved, token, err)
		}
	}
}
