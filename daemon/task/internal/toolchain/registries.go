package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"iter"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	askLimit    = 30 * time.Second
	followLimit = 5 * time.Second
	// An executor outlives changes to the settings, and a registry that was out of reach.
	rememberFor = 10 * time.Minute
)

// A question has a package manager say where it fetches from, without fetching.
type question struct {
	Command []string `json:"command"`
	Env     []string `json:"env"`
	// It runs in an empty folder with the task's settings, and these Files where they have none.
	Files map[string]string `json:"files"`
	// Pattern's group finds the answers. By default they are all URLs, and the lines that are a host's name.
	Pattern string `json:"pattern"`
	// Follow is set if the answer is a JSON file, whose field of that name has another.
	Follow string `json:"follow"`
}

const usualAnswer = `(?m)(https?://[^\s,|]+|^[a-z0-9-]+(?:\.[a-z0-9-]+)+\b)`

// Registries remembers what the package managers have answered. The zero value is ready, and safe for concurrent use.
type Registries struct {
	mu      sync.Mutex
	answers map[string][]string
	since   time.Time
}

// All yields the registries' URLs, and asks each package manager only once the answers so far have not been enough.
// scratch is a folder that no task can write to: a project's own settings must not choose its hosts.
func (r *Registries) All(ctx context.Context, m *Machine, scratch string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, t := range toolchains() {
			for _, q := range t.Ask {
				answers := r.remember(ctx, q.Command[0], func() []string { return m.ask(ctx, q, scratch) })
				for _, answer := range answers {
					if !yield(answer) {
						return
					}
					if q.Follow == "" {
						continue
					}
					for _, further := range r.remember(ctx, answer, func() []string { return follow(ctx, answer, q.Follow) }) {
						if !yield(further) {
							return
						}
					}
				}
			}
		}
	}
}

func (r *Registries) remember(ctx context.Context, key string, find func() []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > rememberFor {
		r.answers, r.since = map[string][]string{}, time.Now()
	}
	answers, known := r.answers[key]
	if known {
		return answers
	}
	if answers = find(); ctx.Err() == nil {
		r.answers[key] = answers
	}
	return answers
}

func (m *Machine) ask(ctx context.Context, q question, scratch string) (urls []string) {
	dir, err := os.MkdirTemp(scratch, "ask")
	if err != nil {
		return nil
	}
	defer os.RemoveAll(dir)
	files := map[string][]byte{}
	for name, text := range q.Files {
		files[name] = []byte(text)
	}
	if maps.Copy(files, m.Files); WriteFiles(dir, files) != nil {
		return nil
	}
	// A question with a pattern of its own is answered by a complaint.
	said := m.output(ctx, dir, q.Env, q.Pattern != "", q.Command...)
	for _, match := range regexp.MustCompile(cmp.Or(q.Pattern, usualAnswer)).FindAllStringSubmatch(said, -1) {
		if !strings.Contains(match[1], "://") {
			match[1] = "https://" + match[1]
		}
		urls = append(urls, match[1])
	}
	return urls
}

// WriteFiles makes the folders that they need too.
func WriteFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// output runs a program outside the sandbox, so its PATH has nothing that a task could have written.
func (m *Machine) output(ctx context.Context, dir string, env []string, complaints bool, argv ...string) string {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	program := m.find(argv[0])
	if program == "" {
		return ""
	}
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, program, argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = dir, &said, time.Second
	cmd.Env = append(append(cmd.Environ(), "PATH="+strings.Join(m.path, ":")), env...)
	if complaints {
		cmd.Stderr = &said
	}
	_ = cmd.Run() // what it has said is all that counts
	return said.String()
}

func follow(ctx context.Context, address, field string) []string {
	ctx, cancel := context.WithTimeout(ctx, followLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var fields map[string]json.RawMessage
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&fields)
	var further string
	_ = json.Unmarshal(fields[field], &further)
	return webURL.FindAllString(further, 1)
}
