package agent

import (
	"bytes"
	"encoding/json"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// without returns a file of settings with some of its top-level fields left out. It is TOML, or JSON that may have comments.
func without(fields []string, name string, text []byte) ([]byte, error) {
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(bytes.TrimSpace(text)) == 0 {
		return text, nil
	}
	if filepath.Ext(name) == ".toml" {
		return recode[any](fields, text, toml.Unmarshal, toml.Marshal) // only the agent knows the shape of the rest
	}
	text, err := hujson.Standardize(append(text, '\n'))
	if err != nil {
		return nil, err
	}
	return recode[json.RawMessage](fields, text, json.Unmarshal, json.Marshal)
}

func recode[V any](fields []string, text []byte, decode func([]byte, any) error, encode func(any) ([]byte, error)) ([]byte, error) {
	var settings map[string]V
	if err := decode(text, &settings); err != nil {
		return nil, err
	}
	for _, field := range fields {
		delete(settings, field)
	}
	return encode(settings)
}
