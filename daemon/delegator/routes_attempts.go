package delegator

import (
	"io"
	"net/http"

	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func (d *Delegator) routeAttempts(routes *http.ServeMux) {
	routes.HandleFunc("POST /compare", d.postCompare)
	routes.HandleFunc("GET /delegation/{id}/difference/{other}", d.getDifference)
	routes.HandleFunc("POST /delegation/{id}/check", d.postCheck)
}

func (d *Delegator) postCompare(w http.ResponseWriter, r *http.Request) {
	if request, ok := httpapi.Parse[protocol.CompareRequest](w, r); ok {
		compared, err := d.compare(request)
		answer(w, compared, err)
	}
}

func (d *Delegator) getDifference(w http.ResponseWriter, r *http.Request) {
	httpapi.Stream(w, "text/plain", statusOf, func(body io.Writer) error { return d.difference(r.PathValue("id"), r.PathValue("other"), body) })
}

func (d *Delegator) postCheck(w http.ResponseWriter, r *http.Request) {
	if check, ok := httpapi.Parse[protocol.Check](w, r); ok {
		checked, err := d.recordCheck(r.PathValue("id"), check)
		answer(w, checked, err)
	}
}
