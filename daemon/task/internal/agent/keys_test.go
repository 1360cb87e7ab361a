package agent

import (
	"strings"
	"testing"
)

func TestKeysAreFoundAsPeopleWriteThem(t *testing.T) {
	api := API{Keys: []string{"KEY"}, Variable: "URL", URL: "usual"}
	for text, want := range map[string]string{
		"KEY=none\nNOTE=none\nURL=far":                    "KEY=*\nNOTE=none\nURL=near",
		"\ufeffexport KEY = 'k'\r\n  URL=\"far\"\r\n":     "\ufeffexport KEY = '*'\r\n  URL=\"near\"\r\n",
		`{"env":{"KEY" : "k","URL":"far","MY_KEY":"no"}}`: `{"env":{"KEY" : "*","URL":"near","MY_KEY":"no"}}`,
		"KEY=k\nURL=far\n# URL=old\nKEY=\nNEXT=line":      "KEY=*\nURL=near\n# URL=old\nKEY=\nNEXT=line",
	} {
		keys := api.NewKeys()
		keys.Learn(text)
		got := keys.Disguise(text, "near")
		for standIn := range keys.Real {
			got = strings.ReplaceAll(got, standIn, "*")
		}
		if got != want || len(keys.Real) != 1 || keys.URL != "far" {
			t.Errorf("%q becomes %q, with %+v", text, got, keys)
		}
	}
	none := API{}.NewKeys()
	if none.Learn("=a\n\"\": \"b\""); len(none.Real) > 0 || none.URL != "" || none.Disguise("=a", "near") != "=a" {
		t.Errorf("an agent without an API has %+v", none)
	}
}
