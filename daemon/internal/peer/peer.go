// Package peer is a delegator's client of one executor.
package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/mux"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	dialLimit    = 5 * time.Second
	requestLimit = 30 * time.Second
)

// An Address is all that it takes to call an executor.
type Address struct {
	// URL is from ParseURL.
	URL   string `json:"url"`
	Token string `json:"token,omitempty"`
}

// ParseURL returns the clean form of an executor's URL, which ends in /awcp.
func ParseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if _, _, err := net.SplitHostPort(text); err == nil && !strings.Contains(text, "/") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, protocol.Errorf(protocol.InvalidRequest, "%q is not an executor's URL", text).
			WithHint("give the one that the executor printed, such as http://127.0.0.1:10200/awcp")
	}
	u.Host, u.RawPath = strings.ToLower(u.Host), ""
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/awcp") + "/awcp"
	return u, nil
}

// A Peer is safe for concurrent use.
type Peer struct {
	url    string
	client *http.Client
}

// New returns a Peer, which must be closed.
func New(address Address) *Peer {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialLimit}).DialContext,
		TLSHandshakeTimeout: dialLimit,
	}
	return &Peer{address.URL, &http.Client{
		Transport: httpapi.Bearer(address.Token, transport),
		// The token would follow a redirect to any host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops idle connections.
func (p *Peer) Close() { p.client.CloseIdleConnections() }

// Invite returns the executor's acceptance, or its refusal as an error.
func (p *Peer) Invite(ctx context.Context, invite *protocol.Invite) (*protocol.Accept, error) {
	body, err := post(ctx, p, "", invite)
	if err != nil {
		return nil, err
	}
	switch reply, _ := protocol.Decode(body); reply := reply.(type) {
	case *protocol.Accept:
		return reply, nil
	case *protocol.ErrorMessage:
		return nil, &reply.Error
	}
	return nil, protocol.Errorf(protocol.TransportError, "%s did not answer as an AWCP executor does", p.url).WithHint("check the URL")
}

// Start returns once the executor has taken the message.
func (p *Peer) Start(ctx context.Context, start *protocol.Start) error {
	_, err := post(ctx, p, "", start)
	return err
}

// Cancel asks the executor to stop a task.
func (p *Peer) Cancel(ctx context.Context, id string) error {
	_, err := post(ctx, p, "/cancel/"+id, struct{}{})
	return err
}

// Ack lets the executor forget a finished task.
func (p *Peer) Ack(ctx context.Context, id string) error {
	_, err := post(ctx, p, "/tasks/"+id+"/ack", struct{}{})
	return err
}

// Events subscribes to a task's events after the one with that ID.
func (p *Peer) Events(ctx context.Context, id string, after int64) (*httpapi.Events, error) {
	events, err := httpapi.OpenEvents(ctx, p.client, p.url+"/tasks/"+id+"/events", after)
	return events, p.explain(err)
}

// DialLink opens the connection for a task's mount.
func (p *Peer) DialLink(ctx context.Context, id string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	// A kept connection may have died with the link that this one replaces.
	p.client.CloseIdleConnections()
	return mux.DialWebSocket(ctx, p.client, p.url+"/tasks/"+id+"/link")
}

func post[B any](ctx context.Context, p *Peer, route string, body B) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	request, err := httpapi.NewRequest(ctx, http.MethodPost, p.url+route, body)
	if err != nil {
		return nil, err
	}
	response, err := httpapi.Do(p.client, request)
	if err != nil {
		return nil, p.explain(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, httpapi.MaxBody))
	return reply, p.explain(err)
}

// explain gives a failed call its code and its next step.
func (p *Peer) explain(err error) error {
	refusal, refused := errors.AsType[*httpapi.Refusal](err)
	switch {
	case err == nil:
		return nil
	case !refused:
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return errors.Join(protocol.Errorf(protocol.TransportError, "cannot reach the executor at %s: %v", p.url, err).
			WithHint("check the URL, and that \"awcp-mount executor\" is running there"), err)
	case refusal.Status == http.StatusUnauthorized:
		return protocol.Errorf(protocol.AuthFailed, "the executor at %s did not accept the token", p.url).
			WithHint("pass the content of executor.token in its AWCP_HOME with --token or AWCP_TOKEN")
	case refusal.Cause.Code == protocol.TransportError:
		return protocol.Errorf(protocol.TransportError, "%s answered: %v", p.url, refusal).WithHint("check that this is an executor's URL")
	}
	return err
}
