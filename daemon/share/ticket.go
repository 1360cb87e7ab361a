package share

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	family  = "awcp-ticket-"
	prefix  = family + "1:"
	maxSize = 64 << 10
	lineLen = 76
)

// A Ticket lets another machine mount a share. It holds a private key.
//
// Its file is "awcp-ticket-1:" and then, in unpadded base64url, a JSON object followed by
// its CRC-32. White space counts for nothing, so a ticket survives mail and editors.
type Ticket struct {
	protocol.Share
	PrivateKey string `json:"privateKey"`
}

// write stores the ticket at path, whole or not at all, for its owner's eyes only.
func (t *Ticket) write(path string) error {
	body, err := json.Marshal(t)
	if err != nil {
		return err
	}
	body = binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
	text := []byte(prefix + "\n")
	for line := range slices.Chunk(base64.RawURLEncoding.AppendEncode(nil, body), lineLen) {
		text = append(append(text, line...), '\n')
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err == nil {
		defer file.Cleanup() //nolint:errcheck // It does nothing after a success.
		if _, err = file.Write(text); err == nil {
			err = file.CloseAtomicallyReplace()
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write the ticket %q: %w; choose another place with --ticket", path, errors.Unwrap(err))
	}
	return nil
}

// errNotTicket reports a file that is something else altogether.
var errNotTicket = errors.New("is not a ticket")

// ReadTicket reads the ticket at path.
func ReadTicket(path string) (*Ticket, error) {
	file, err := os.Open(path)
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the ticket: %w; \"awcp-mount share --ticket FILE DIR\" makes one", err)
	}
	t, err := parse(strings.Join(strings.Fields(string(text)), ""))
	if err != nil {
		return nil, fmt.Errorf("%q %w", path, err)
	}
	return t, nil
}

func parse(text string) (*Ticket, error) {
	encoded, known := strings.CutPrefix(text, prefix)
	switch {
	case !strings.HasPrefix(text, family):
		return nil, fmt.Errorf("%w, or its start is damaged; copy the whole file that \"awcp-mount share\" wrote", errNotTicket)
	case !known && strings.Contains(text, ":"):
		return nil, errors.New("is a ticket from a later version; upgrade awcp-mount")
	}
	var t Ticket
	body, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	end := len(body) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(body[:end]) != binary.BigEndian.Uint32(body[end:]) ||
		json.Unmarshal(body[:end], &t) != nil || protocol.CheckID(t.DelegationID) != nil {
		return nil, errors.New("is a damaged ticket; copy it again, whole and unchanged")
	}
	return &t, nil
}
