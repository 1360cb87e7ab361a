package toolchain

import (
	"bytes"
	"encoding/xml"
	"io"
	"os"
	"regexp"
	"strings"
)

// A setting is a file that the task gets a copy of, with only what says where packages come from.
type setting struct {
	To string `json:"to"`
	// From has the places of the user's file, of which the first that exists counts.
	From []string `json:"from"`
	// Format is "maven", or empty for lines of KEY=VALUE, in [sections] or not. Keys matches those to keep.
	Format string `json:"format"`
	Keys   string `json:"keys"`
	// Text stands in for a file of the user's.
	Text string `json:"text"`
}

func (m *Machine) addSetting(s setting) {
	kept := s.Text
	if text, err := os.ReadFile(m.first(s.From)); err == nil && s.Format == "maven" {
		kept = m.keepMirrors(text)
	} else if err == nil {
		kept = m.keepLines(strings.TrimPrefix(string(text), "\ufeff"), regexp.MustCompile("^(?:"+s.Keys+")$"))
	}
	if kept != "" {
		m.Files[inHome(s.To)] = append(m.Files[inHome(s.To)], kept...)
	}
}

var (
	comment    = regexp.MustCompile(`(^|\s)[#;].*`)
	section    = regexp.MustCompile(`^\[[\w."' -]+\]$`)
	assignment = regexp.MustCompile(`^([^\s=]+?)\s*(?:=|:\s)(.*)$`)
)

func (m *Machine) keepLines(text string, keys *regexp.Regexp) string {
	var kept strings.Builder
	heading, continues := "", false
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(comment.ReplaceAllString(line, ""))
		switch parts := assignment.FindStringSubmatch(trimmed); {
		case trimmed == "":
		case section.MatchString(trimmed):
			heading, continues = trimmed+"\n", false
		case parts != nil:
			if continues = keys.MatchString(parts[1]); continues {
				kept.WriteString(heading + parts[1] + "=" + m.adopt(strings.TrimSpace(parts[2])) + "\n")
				heading = ""
			}
		case continues && (line[0] == ' ' || line[0] == '\t'): // as in pip's list of indexes
			kept.WriteString("  " + m.adopt(trimmed) + "\n")
		}
	}
	return kept.String()
}

var (
	userInfo = regexp.MustCompile(`://[^/\s]*@`)
	webURL   = regexp.MustCompile(`https?://[^\s,|"'<>]+`)
	filePath = regexp.MustCompile(`(?:^|file://|[\s,|:"'])(/[^/\s,|:"'][^\s,|:"']*)`)
)

// adopt returns a value without the passwords in its URLs, and opens the paths and the registries that it names.
func (m *Machine) adopt(value string) string {
	value = userInfo.ReplaceAllLiteralString(value, "://")
	m.URLs = append(m.URLs, webURL.FindAllString(value, -1)...)
	if _, whole := m.trace(value); whole {
		m.show(value)
		return value
	}
	for _, match := range filePath.FindAllStringSubmatch(value, -1) {
		m.show(match[1])
	}
	return value
}

type mavenRepository struct {
	ID       string `xml:"id"`
	URL      string `xml:"url"`
	MirrorOf string `xml:"mirrorOf,omitempty"`
	Blocked  string `xml:"blocked,omitempty"`
}

// mavenSettings leave out the servers' logins, the proxies and the properties.
type mavenSettings struct {
	XMLName  xml.Name          `xml:"settings"`
	Offline  string            `xml:"offline,omitempty"`
	Mirrors  []mavenRepository `xml:"mirrors>mirror"`
	Active   []string          `xml:"activeProfiles>activeProfile"`
	Profiles []struct {
		ID           string            `xml:"id"`
		ByDefault    string            `xml:"activation>activeByDefault,omitempty"`
		Repositories []mavenRepository `xml:"repositories>repository"`
		Plugins      []mavenRepository `xml:"pluginRepositories>pluginRepository"`
	} `xml:"profiles>profile"`
}

func (m *Machine) keepMirrors(text []byte) string {
	var settings mavenSettings
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // what is kept is ASCII
	if decoder.Decode(&settings) != nil {
		return ""
	}
	lists := [][]mavenRepository{settings.Mirrors}
	for _, profile := range settings.Profiles {
		lists = append(lists, profile.Repositories, profile.Plugins)
	}
	for _, list := range lists {
		for i, repository := range list {
			if repository.Blocked != "true" {
				list[i].URL = m.adopt(strings.TrimSpace(repository.URL))
			}
		}
	}
	settings.XMLName.Space = ""
	kept, _ := xml.MarshalIndent(settings, "", "  ")
	return string(kept)
}
