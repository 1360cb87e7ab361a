//go:build linux

package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Elsewhere starts an executor with a home of its own, and returns its pairing string.
func (w *World) Elsewhere(home string, flags ...string) (Executor, string) {
	w.T.Helper()
	defer func(own string) { w.Home = own }(w.Home)
	w.Home = w.Path(home)
	e := w.StartExecutor(flags...)
	return e, e.Says(`peer add NAME '(\S+)'`)
}

// Call sends an executor with no token a request, and returns the answer's status and body.
func Call[B any](t *testing.T, method, url string, body B) (int, string) {
	t.Helper()
	text, err := json.Marshal(body)
	Must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(text))
	Must(t, err)
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	var answer bytes.Buffer
	_, err = answer.ReadFrom(response.Body)
	Must(t, err)
	return response.StatusCode, answer.String()
}

// Invitation returns an INVITE for one resource.
func Invitation(id, prompt string, transport protocol.Transport, mode protocol.AccessMode) protocol.Invite {
	return protocol.Invite{
		Header: protocol.NewHeader(protocol.TypeInvite, id), Task: protocol.Task{Prompt: prompt},
		Lease: protocol.LeaseConfig{TTL: 600, AccessMode: mode}, Requirements: protocol.Requirements{Transport: transport},
		Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Type: protocol.Filesystem, Mode: protocol.ReadWrite}}},
	}
}

// A StandIn is an executor that only hands the test its START. It ignores read-only leases and cancels.
type StandIn struct {
	URL      string
	Starts   chan *protocol.Start
	Finished chan struct{}
	// hold, if set, is the type of message whose first sender gets no answer.
	hold    protocol.MessageType
	Held    chan struct{}
	holding atomic.Bool
}

// NewStandIn starts one that leaves the first message of the type hold unanswered.
func (w *World) NewStandIn(hold protocol.MessageType) *StandIn {
	s := &StandIn{Starts: make(chan *protocol.Start, 8), Finished: make(chan struct{}), hold: hold, Held: make(chan struct{}, 8)}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /awcp", s.answer)
	routes.HandleFunc("GET /awcp/tasks/{id}/events", func(out http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(out).Flush()
		select {
		case <-s.Finished:
			fmt.Fprint(out, "data: {\"type\":\"done\",\"summary\":\"stood in\"}\n\n")
		case <-r.Context().Done():
		}
	})
	server := httptest.NewServer(routes)
	w.AtEnd(server.Close)
	s.URL = server.URL
	return s
}

func (s *StandIn) answer(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var header protocol.Header
	if _ = json.Unmarshal(body, &header); header.Type == s.hold && !s.holding.Swap(true) {
		s.Held <- struct{}{}
		<-r.Context().Done()
		return
	}
	if message, _ := protocol.Decode(body); header.Type == protocol.TypeStart {
		s.Starts <- message.(*protocol.Start)
	}
	_ = json.NewEncoder(out).Encode(protocol.Accept{Header: protocol.NewHeader(protocol.TypeAccept, header.DelegationID)})
}
