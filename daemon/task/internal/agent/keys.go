package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"regexp"
	"strings"
)

// An API is the service that an agent's key is for.
type API struct {
	// Keys are the names under which one may be found, in the environment or in the agent's settings.
	Keys []string `json:"keys"`
	// URL is its usual place. Variable names another, and so do Arguments, with {} for it.
	URL       string   `json:"url"`
	Variable  string   `json:"variable"`
	Arguments []string `json:"arguments"`
	// Setting is what the agent's settings call it, if not Variable.
	Setting string `json:"setting"`
	// Files are further settings that the agent needs in order to use another place, each by the variable that names its path.
	Files map[string]json.RawMessage `json:"files"`
}

// Keys gives a task stand-ins for its agent's keys.
type Keys struct {
	api API
	// Real has each key, by its stand-in.
	Real map[string]string
	// URL is where the user has the API.
	URL string
}

// NewKeys returns Keys that know of none yet.
func (a API) NewKeys() *Keys { return &Keys{api: a, Real: map[string]string{}, URL: a.URL} }

// Learn looks for keys and for the API's place, in lines of NAME=VALUE, in JSON or in TOML. The last place counts.
func (k *Keys) Learn(text string) {
	k.learnKeys(text)
	for _, match := range assignments(k.api.Variable, k.api.Setting).FindAllStringSubmatch(text, -1) {
		k.URL = match[2]
	}
}

func (k *Keys) learnKeys(text string) {
	for _, match := range assignments(k.api.Keys...).FindAllStringSubmatch(text, -1) {
		if k.standIn(match[2]) == "" {
			k.Real["awcp-stand-in-"+rand.Text()] = match[2]
		}
	}
}

// standIn is empty for a key that has not been learnt.
func (k *Keys) standIn(key string) string {
	for standIn, known := range k.Real {
		if known == key {
			return standIn
		}
	}
	return ""
}

// assignments has two groups: all up to the value, and the value. A commented line has none.
func assignments(names ...string) *regexp.Regexp {
	choices := []string{`\b\B`} // which matches nothing
	for _, name := range names {
		if name != "" {
			choices = append(choices, regexp.QuoteMeta(name))
		}
	}
	name := "(?:" + strings.Join(choices, "|") + ")"
	return regexp.MustCompile(`(?m)((?:^\x{feff}?[ \t]*(?:export +)?` + name + `[ \t]*=[ \t]*["']?|"` + name + `"\s*:\s*"))([^\s"']+)`)
}

// Disguise returns a text with stand-ins for all keys that have been learnt. Unless it is empty, route takes the API's place.
func (k *Keys) Disguise(text, route string) string {
	// Claude Code remembers the keys that its user has approved by their ends.
	const remembered = 20
	for standIn, key := range k.Real {
		if len(key) > remembered {
			text = strings.NewReplacer(key, standIn, key[len(key)-remembered:], standIn[len(standIn)-remembered:]).Replace(text)
		}
	}
	// A short key, such as a local server's "none", may also be an ordinary word.
	keys := assignments(k.api.Keys...)
	text = keys.ReplaceAllStringFunc(text, func(assignment string) string {
		parts := keys.FindStringSubmatch(assignment)
		return parts[1] + cmp.Or(k.standIn(parts[2]), parts[2])
	})
	if route == "" {
		return text
	}
	return assignments(k.api.Variable, k.api.Setting).ReplaceAllString(text, "${1}"+strings.ReplaceAll(route, "$", "$$"))
}
