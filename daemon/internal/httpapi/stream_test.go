package httpapi

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestWithoutTrailersALateFailureBreaksTheBody(t *testing.T) {
	for _, late := range []error{nil, errors.New("the disk failed")} {
		server := httptest.NewServer(WithoutTrailers(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			Stream(w, "text/plain", func(error) int { return http.StatusInternalServerError }, func(body io.Writer) error {
				_, _ = io.WriteString(body, "a part")
				return late
			})
		})))
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		if body, err := io.ReadAll(response.Body); string(body) != "a part" || (err == nil) != (late == nil) {
			t.Errorf("after %v, read %q and %v", late, body, err)
		}
		_ = response.Body.Close()
		server.Close()
	}
}
