package mcpserver

import (
	"net/url"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const rootsKey = "roots"

//nolint:staticcheck // roots are deprecated, and still how a client names its project
func rootsQuestion(request *mcp.CallToolRequest) mcp.InputRequestMap {
	if able := request.ClientCapabilities(); able == nil || able.RootsV2 == nil {
		return mcp.InputRequestMap{}
	}
	return mcp.InputRequestMap{rootsKey: &mcp.ListRootsParams{}}
}

// clientRoots returns the client's folders, or else the result that asks for
// them, after which the SDK repeats the call. Each call asks anew, so a root
// that the user has taken away is gone at once.
//
//nolint:staticcheck // roots are deprecated, and still how a client names its project
func clientRoots(request *mcp.CallToolRequest) (dirs []string, question *mcp.CallToolResult) {
	questions := rootsQuestion(request)
	if len(questions) == 0 {
		return nil, nil
	}
	answer, answered := request.Params.InputResponses[rootsKey].(*mcp.ListRootsResult)
	if !answered {
		return nil, &mcp.CallToolResult{InputRequests: questions}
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
