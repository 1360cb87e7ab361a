package mcpserver

import (
	"net/url"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// clientRoots returns the client's folders, or else the result that asks for
// them, after which the SDK repeats the call. Each call asks anew, so a root
// that the user has taken away is gone at once.
//
//nolint:staticcheck // roots are deprecated, and still how a client names its project
func clientRoots(request *mcp.CallToolRequest) (dirs []string, question *mcp.CallToolResult) {
	const key = "roots"
	if able := request.ClientCapabilities(); able == nil || able.RootsV2 == nil {
		return nil, nil
	}
	answer, answered := request.Params.InputResponses[key].(*mcp.ListRootsResult)
	if !answered {
		return nil, &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{key: &mcp.ListRootsParams{}}}
	}
	if answer == nil {
		return nil, nil
	}
	for _, root := range answer.Roots {
		if root == nil {
			continue
		}
		if filepath.IsAbs(root.URI) {
			dirs = append(dirs, root.URI)
		} else if u, err := url.Parse(root.URI); err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && filepath.IsAbs(u.Path) {
			dirs = append(dirs, u.Path)
		}
	}
	return dirs, nil
}
