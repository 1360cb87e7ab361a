package task

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/daemon/internal/socket"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// manifestVariable names a task's manifest, beside which its runner listens.
const manifestVariable = "AWCP_MANIFEST"

// CallOwner is executor.Task.Call for a process of a task.
func CallOwner(ctx context.Context, call protocol.Call) (reply protocol.Reply, err error) {
	manifest := os.Getenv(manifestVariable)
	if _, err := os.Stat(manifest); err != nil {
		return reply, errors.New("this command is for a task to run, and AWCP_MANIFEST names no task's manifest here")
	}
	request, err := httpapi.NewRequest(ctx, http.MethodPost, socket.URL, call)
	if err != nil {
		return reply, err
	}
	response, err := httpapi.Do(socket.Client(filepath.Dir(manifest), ""), request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	return reply, json.NewDecoder(response.Body).Decode(&reply)
}
