package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// failureTrailer holds a failure that came after part of the body, as percent-encoded JSON.
const failureTrailer = "Awcp-Failure"

type lateFailure struct {
	Status int `json:"status"`
	*protocol.Error
}

type startedWriter struct {
	io.Writer
	started bool
}

func (w *startedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.Writer.Write(data)
}

// Stream answers with what write writes, which may fail at any point.
func Stream(w http.ResponseWriter, contentType string, statusOf func(error) int, write func(io.Writer) error) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Trailer", failureTrailer)
	body := &startedWriter{Writer: w}
	switch err := write(body); {
	case err == nil:
	case body.started:
		text, _ := json.Marshal(lateFailure{statusOf(err), protocol.ErrorOf(err, protocol.TransportError)})
		w.Header().Set(failureTrailer, url.PathEscape(string(text)))
	default:
		Fail(w, statusOf(err), err)
	}
}

// ReadStream passes read the body of a response that Stream made, and returns any failure that follows it.
func ReadStream(response *http.Response, read func(io.Reader) error) error {
	if err := read(response.Body); err != nil {
		return err
	}
	var failure lateFailure
	if text, _ := url.PathUnescape(response.Trailer.Get(failureTrailer)); json.Unmarshal([]byte(text), &failure) == nil {
		return &Refusal{Status: failure.Status, Cause: failure.Error}
	}
	return nil
}

// WithoutTrailers is for browsers, which cannot read one. It breaks off a
// Stream that fails late, so that a part is not taken for the whole.
func WithoutTrailers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if next.ServeHTTP(w, r); w.Header().Get(failureTrailer) != "" {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	})
}
