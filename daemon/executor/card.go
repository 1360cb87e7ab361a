package executor

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	cardPath = "/.well-known/agent-card.json"
	// binding names AWCP among A2A's protocol bindings, of which no standard one is served.
	binding = "https://github.com/SII-Holos/awcp"
)

// A Card describes an executor to whoever can reach it, with or without the token. Empty fields get defaults.
type Card struct {
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Skills      []Skill `json:"skills"`
}

// A Skill is a kind of task that an executor is good at.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// agentCard is a Card as A2A 1.0 spells it.
type agentCard struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	Version      string          `json:"version"`
	Interfaces   []cardInterface `json:"supportedInterfaces"`
	Capabilities struct{}        `json:"capabilities"`
	InputModes   []string        `json:"defaultInputModes"`
	OutputModes  []string        `json:"defaultOutputModes"`
	Skills       []cardSkill     `json:"skills"`
}

type cardInterface struct {
	URL     string `json:"url"`
	Binding string `json:"protocolBinding"`
	Version string `json:"protocolVersion"`
}

type cardSkill struct {
	ID string `json:"id"`
	Skill
	Tags []string `json:"tags"`
}

// withCard serves the card ahead of the guard, since discovery sends no token.
// An executor that has no token serves only its own machine, the card included.
func (e *Executor) withCard(guarded http.Handler) http.Handler {
	card := http.Handler(http.HandlerFunc(e.config.Card.serve))
	if e.config.NoAuth {
		card = httpapi.Guard("", card)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == cardPath && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			card.ServeHTTP(w, r)
		} else {
			guarded.ServeHTTP(w, r)
		}
	})
}

// serve gives the address that the caller used, which holds through a tunnel and reveals no other.
func (c Card) serve(w http.ResponseWriter, r *http.Request) {
	scheme, text := "http://", []string{"text/plain"}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	card := agentCard{
		Name: cmp.Or(c.Name, "awcp-mount executor"), Description: cmp.Or(c.Description, "Runs a task in the directory that you lend it."),
		Version: protocol.Version, Interfaces: []cardInterface{{scheme + r.Host + "/awcp", binding, protocol.Version}},
		InputModes: text, OutputModes: text,
	}
	if len(c.Skills) == 0 {
		c.Skills = []Skill{{"task", card.Description}}
	}
	for i, skill := range c.Skills {
		skill.Description = cmp.Or(skill.Description, skill.Name)
		card.Skills = append(card.Skills, cardSkill{"skill-" + strconv.Itoa(i+1), skill, []string{"awcp"}})
	}
	httpapi.Reply(w, card)
}
