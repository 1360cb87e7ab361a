package protocol_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// The messages as the reference writes them.
const (
	inviteJSON = `{"version":"1","type":"INVITE","delegationId":"dlg_7","task":{"description":"Tidy","prompt":"Sort the imports"},
		"lease":{"ttlSeconds":90.5,"accessMode":"rw"},"retentionMs":60000,
		"environment":{"resources":[{"name":"code","type":"fs","mode":"rw"},{"name":"docs","type":"fs","mode":"ro"}]},
		"requirements":{"transport":"archive"},"auth":{"type":"api_key","credential":"sesame","metadata":{"team":"blue"}}}`
	acceptJSON = `{"version":"1","type":"ACCEPT","delegationId":"dlg_7","retentionMs":5000,"executorWorkDir":{"path":"/jobs/dlg_7"},
		"executorConstraints":{"acceptedAccessMode":"ro","maxTtlSeconds":30,"sandboxProfile":{"cwdOnly":true,"allowNetwork":false,"allowExec":true}}}`
	archiveJSON = `{"version":"1","type":"START","delegationId":"dlg_7","lease":{"expiresAt":"2031-02-03T04:05:06.070Z","accessMode":"rw"},
		"transportHandle":{"transport":"archive","checksum":"c0ffee"}}`
	sshfsJSON = `{"version":"1","type":"START","delegationId":"dlg_7","lease":{"expiresAt":"2031-02-03T04:05:06.070Z","accessMode":"ro"},
		"transportHandle":{"transport":"sshfs","endpoint":{"host":"owner.example","port":2222,"user":"lender"},"exportLocator":"/exports/dlg_7/",
		"credential":{"privateKey":"key\n","certificate":"certificate\n"}}}`
	errorJSON = `{"version":"1","type":"ERROR","delegationId":"dlg_7","code":"DECLINED","message":"busy","hint":"come back later"}`
)

var moment = protocol.TimeOf(time.Date(2031, 2, 3, 4, 5, 6, 70e6, time.UTC))

// encodesAs compares JSON texts without regard to spacing or the order of fields.
func encodesAs(t *testing.T, value any, want string) {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(parse[any](t, string(text)), parse[any](t, want)) {
		t.Errorf("encoded as %s\nwant %s", text, want)
	}
}

func parse[V any](t *testing.T, text string) (value V) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// decodeWith decodes a message in which the first from is replaced by to.
func decodeWith(t *testing.T, message, from, to string) error {
	t.Helper()
	if !strings.Contains(message, from) {
		t.Fatalf("no %s in %s", from, message)
	}
	_, err := protocol.Decode([]byte(strings.Replace(message, from, to, 1)))
	return err
}

func quoted(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

func TestMessagesHaveTheReferenceFormat(t *testing.T) {
	header := func(kind protocol.MessageType) protocol.Header { return protocol.NewHeader(kind, "dlg_7") }
	for text, want := range map[string]protocol.Message{
		inviteJSON: &protocol.Invite{
			Header: header(protocol.TypeInvite), Task: protocol.Task{Description: "Tidy", Prompt: "Sort the imports"},
			Lease: protocol.LeaseConfig{TTL: 90.5, AccessMode: protocol.ReadWrite}, Retention: 60000,
			Environment: protocol.Environment{Resources: []protocol.Resource{
				{Name: "code", Type: protocol.Filesystem, Mode: protocol.ReadWrite}, {Name: "docs", Type: protocol.Filesystem, Mode: protocol.ReadOnly},
			}},
			Requirements: protocol.Requirements{Transport: protocol.Archive},
			Auth:         &protocol.Auth{Type: "api_key", Credential: "sesame", Metadata: map[string]string{"team": "blue"}},
		},
		acceptJSON: &protocol.Accept{
			Header: header(protocol.TypeAccept), Retention: 5000, WorkDir: protocol.WorkDir{Path: "/jobs/dlg_7"},
			Constraints: &protocol.Constraints{AccessMode: protocol.ReadOnly, MaxTTL: 30, Sandbox: &protocol.SandboxProfile{CwdOnly: true, AllowExec: true}},
		},
		archiveJSON: &protocol.Start{
			Header: header(protocol.TypeStart), Lease: protocol.Lease{ExpiresAt: moment, AccessMode: protocol.ReadWrite},
			Handle: protocol.Handle{Transport: protocol.Archive, Checksum: "c0ffee"},
		},
		sshfsJSON: &protocol.Start{
			Header: header(protocol.TypeStart), Lease: protocol.Lease{ExpiresAt: moment, AccessMode: protocol.ReadOnly},
			Handle: protocol.Handle{
				Transport: protocol.SSHFS, Endpoint: &protocol.Endpoint{Host: "owner.example", Port: 2222, User: "lender"},
				ExportLocator: "/exports/dlg_7/", Credential: &protocol.Credential{PrivateKey: "key\n", Certificate: "certificate\n"},
			},
		},
		errorJSON: &protocol.ErrorMessage{Header: header(protocol.TypeError), Error: *protocol.Errorf(protocol.Declined, "busy").WithHint("come back later")},
	} {
		if got, err := protocol.Decode([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ndecoded as %+v (%v)\nwant %+v", text, got, err, want)
		}
		encodesAs(t, want, text)
	}
}

func TestDecodeTakesWhatAPeerMayVary(t *testing.T) {
	for _, c := range []struct{ message, from, to string }{
		{inviteJSON, `"requirements":{"transport":"archive"},`, ``},
		{inviteJSON, `"retentionMs":60000,`, `"novelty":[1],`},
		{inviteJSON, `"archive"`, `"git"`}, // for the executor to decline
		{inviteJSON, `"code"`, `"my código.v2"`},
		{inviteJSON, `"dlg_7"`, quoted(strings.Repeat("a", 128))},
		{acceptJSON, `5000`, `null`},
		{acceptJSON, `"acceptedAccessMode":"ro",`, ``},
		{archiveJSON, `06.070Z`, `06+02:00`},
		{sshfsJSON, `"exportLocator"`, `"options":{"cache":"no"},"exportLocator"`},
		{errorJSON, `DECLINED`, `OUT_OF_CREDIT`},
	} {
		if err := decodeWith(t, c.message, c.from, c.to); err != nil {
			t.Errorf("%s for %s: %v", c.to, c.from, err)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	type change struct{ message, from, to string }
	changes := []change{
		{inviteJSON, `{`, `[`},
		{inviteJSON, `"INVITE"`, `"DONE"`},
		{inviteJSON, `"INVITE"`, `"invite"`},
		{inviteJSON, `"lease"`, `"other"`},
		{inviteJSON, `90.5`, `0`},
		{inviteJSON, `90.5`, `-1`},
		{inviteJSON, `90.5`, `"90"`},
		{inviteJSON, `"accessMode":"rw"`, `"accessMode":"w"`},
		{inviteJSON, `"resources"`, `"other"`},
		{inviteJSON, `"fs"`, `"database"`},
		{inviteJSON, `"mode":"ro"`, `"mode":""`},
		{inviteJSON, `"docs"`, `"CODE"`},
		{acceptJSON, `"ro"`, `"all"`},
		{archiveJSON, `"expiresAt"`, `"other"`},
		{archiveJSON, `2031-02-03T`, `tomorrow `},
		{archiveJSON, `"rw"`, `""`},
		{archiveJSON, `c0ffee`, `sha256:c0ffee`},
		{archiveJSON, `"archive"`, `"storage"`},
		{archiveJSON, `"archive"`, `"git"`},
		{archiveJSON, `"archive"`, `"mount"`},
		{sshfsJSON, `"endpoint"`, `"other"`},
		{sshfsJSON, `"credential"`, `"other"`},
		{sshfsJSON, `owner.example`, ``},
		{sshfsJSON, `2222`, `65536`},
		{sshfsJSON, `/exports`, `exports`},
		{errorJSON, `DECLINED`, ``},
	}
	paths := []string{"", ".", "..", "../up", "/root", "a/b", `a\b`, ".state", "a\x00b", "a\n", strings.Repeat("a", 129)}
	for _, name := range paths {
		changes = append(changes, change{inviteJSON, `"docs"`, quoted(name)})
	}
	for _, message := range []string{inviteJSON, acceptJSON, archiveJSON, errorJSON} {
		for _, version := range []string{`"2"`, `"1.0"`, `""`, `1`, `null`} {
			changes = append(changes, change{message, `"1"`, version})
		}
		for _, id := range append(paths, "-flag", "a b", "a?b", "a%2Fb") {
			changes = append(changes, change{message, `"dlg_7"`, quoted(id)})
		}
	}
	for _, c := range changes {
		if err := decodeWith(t, c.message, c.from, c.to); protocol.CodeOf(err) != protocol.InvalidRequest {
			t.Errorf("%s for %s in %.32s: got %v, want INVALID_REQUEST", c.to, c.from, c.message, err)
		}
	}
}

func TestResourcesAreBounded(t *testing.T) {
	const most = 32
	var lent protocol.Environment
	for n := 1; n <= most+1; n++ {
		lent.Resources = append(lent.Resources, protocol.Resource{Name: fmt.Sprint(n), Type: protocol.Filesystem, Mode: protocol.ReadOnly})
		if err := lent.Validate(); (err == nil) != (n <= most) {
			t.Errorf("%d resources: %v", n, err)
		}
	}
}

func TestTimesAreInUTCWithMilliseconds(t *testing.T) {
	encodesAs(t, protocol.Time{Time: time.Date(2031, 2, 3, 4, 5, 6, 999, time.FixedZone("", 3600))}, `"2031-02-03T03:05:06.000Z"`)
}

func TestDurationsDoNotOverflow(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	for seconds, want := range map[protocol.Seconds]time.Duration{1.5: 1500 * time.Millisecond, -1: 0, 1e10: century, 1e308: century} {
		if got := seconds.Duration(); got != want {
			t.Errorf("%v seconds: got %v, want %v", seconds, got, want)
		}
	}
}

// FuzzDecode checks that what is accepted names no path, and can be sent on.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{inviteJSON, acceptJSON, archiveJSON, sshfsJSON, errorJSON, `null`, `{"version":"1"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := protocol.Decode(data)
		if err != nil {
			if message != nil || protocol.CodeOf(err) != protocol.InvalidRequest {
				t.Fatalf("refused with %v and %#v", message, err)
			}
			return
		}
		text, err := json.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		sent := parse[struct {
			protocol.Header
			Environment protocol.Environment
		}](t, string(text))
		names := []string{sent.DelegationID}
		for _, resource := range sent.Environment.Resources {
			names = append(names, resource.Name)
		}
		for _, name := range names {
			if !filepath.IsLocal(name) || name[0] == '.' || strings.ContainsAny(name, "/\\\x00") {
				t.Errorf("accepted the name %q", name)
			}
		}
		again, err := protocol.Decode(text)
		if err != nil {
			t.Fatalf("%s is refused: %v", text, err)
		}
		encodesAs(t, again, string(text))
	})
}
