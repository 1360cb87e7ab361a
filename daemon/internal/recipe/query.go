package recipe

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// volume names the value by which a URL turns a recipe's volume off.
const volume = "volume"

// set takes one name of the query.
func (p *Place) set(name string, values []string) error {
	for _, value := range values {
		if value == "" || strings.HasPrefix(value, "-") || strings.ContainsFunc(value, unicode.IsControl) {
			return refuse("give it some text that does not start with a dash", "the value %.40q of the peer's URL cannot be %.80q", name, value)
		}
	}
	s := &p.Task.Sandbox
	if list := map[string]*[]string{"readable": &s.Readable, "writable": &s.Writable, "allow-host": &s.AllowHosts, "env": &s.Env}[name]; list != nil {
		if *list = values; name == "env" && strings.Contains(strings.Join(values, ""), "=") {
			return refuse("give the name alone, and set the variable in your shell", "a peer's URL is shown and stored, so env cannot hold a value")
		}
		return nil
	}
	if len(values) > 1 {
		return refuse("give it once", "the peer's URL has %.40q twice", name)
	}
	_, declared := p.Recipe.Values[name]
	switch value := values[0]; {
	case name == "agent":
		p.Task.Agent = value
	case name == "sandbox":
		return p.setSandbox(strings.ToLower(value))
	case name == "network":
		s.OpenNetwork, s.NoNetwork = strings.EqualFold(value, "open"), strings.EqualFold(value, "none")
		if !s.OpenNetwork && !s.NoNetwork {
			return refuse("write network=open or network=none", "the peer's URL has network=%.40q", value)
		}
	case name == "template" && p.Template != "":
		if p.Template = value; !filepath.IsLocal(value) && !filepath.IsAbs(value) {
			return refuse("give an absolute path, or the name of a file beside the recipes", "the template %.200q is a relative path", value)
		}
	case declared && name == volume && strings.EqualFold(value, "none"):
		p.Values[name], p.Release = "", nil
	case declared && p.otherPlace(name) != "" && p.Values[name] != "" && p.Values[name] != value:
		return refuse("give it once", "the peer's URL has %.80q and %.80q as its %s", p.Values[name], value, name)
	case declared || name == Program:
		p.Values[name] = value
	default:
		known := slices.Concat(slices.Sorted(maps.Keys(p.Recipe.Values)), []string{"agent", "sandbox", "network", "allow-host", "readable", "writable", "env", Program})
		return refuse("it takes "+strings.Join(known, ", "), "this kind of peer has no value %.40q", name)
	}
	return nil
}

func (p *Place) setSandbox(value string) error {
	switch value {
	case "landlock":
		p.Task.Sandbox.LandlockOnly = true
	case "job", "pod":
		p.OnlyJobConfines = true
		fallthrough
	case "none":
		p.Task.Sandbox.NoSandbox = true
	default:
		return refuse("write sandbox=job, sandbox=landlock or sandbox=none", "the peer's URL has sandbox=%.40q", value)
	}
	if p.OnlyJobConfines && len(p.Start) == 0 {
		return refuse("write sandbox=landlock for a weaker sandbox, or sandbox=none", "this kind of peer starts no job, so none can be the sandbox")
	}
	return nil
}

// checkSandbox refuses limits that only our own sandbox could enforce, before any job waits in a queue.
func (p *Place) checkSandbox() error {
	if s := p.Task.Sandbox; s.NoSandbox && (s.NoNetwork || len(s.AllowHosts) > 0) {
		return refuse("leave them out, or take another sandbox", "with sandbox=job or sandbox=none, nothing would enforce network=none or allow-host")
	}
	return nil
}

// CheckVolume refuses a template that leaves the recipe's volume out. Its job would leave a result behind in the belief that this stays.
func (p *Place) CheckVolume() error {
	if len(p.Release) > 0 && p.Values[volume] != "" && !slices.Contains(append(Mentioned(p.Input), p.mentioned()...), volume) {
		return refuse("copy the lines that mention it from the built-in template, or add volume=none to the peer's URL to risk that work",
			"the template %.200s has no {volume}, which keeps a task's work when its job ends", p.Template)
	}
	return nil
}
