package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// copyLimits are the reference's.
var copyLimits = protocol.Limits{MaxTotalBytes: 100 << 20, MaxFileCount: 10_000, MaxSingleFileBytes: 50 << 20}

// A census counts what is about to be lent.
type census struct {
	// all is every byte, also those that no limit counts.
	all int64
	// bytes and files are by top-level name, and oversized by file.
	bytes, files, oversized map[string]int64
}

// admit refuses resources that are past the limits, and returns their size.
func admit(ctx context.Context, trees map[string]archive.Tree, limits, defaults protocol.Limits) (int64, error) {
	limit := func(given, otherwise int64) int64 {
		if n := cmp.Or(given, otherwise); n > 0 {
			return n
		}
		return math.MaxInt64
	}
	maxFile := limit(limits.MaxSingleFileBytes, defaults.MaxSingleFileBytes)
	c := census{bytes: map[string]int64{}, files: map[string]int64{}, oversized: map[string]int64{}}
	for resource, tree := range trees {
		if err := archive.Walk(tree, ".", func(rel string, info fs.FileInfo) error {
			if info.Mode().IsRegular() {
				c.count(resource, rel, info.Size(), maxFile)
			}
			return context.Cause(ctx)
		}); err != nil {
			return 0, unreadable(err)
		}
	}
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	if len(c.oversized) > 0 {
		return 0, tooLarge(c.oversized, size, "--max-file-size", "%d of the files are larger than %s", len(c.oversized), size(maxFile))
	}
	if total, most := sum(c.bytes), limit(limits.MaxTotalBytes, defaults.MaxTotalBytes); total > most {
		return 0, tooLarge(c.bytes, size, "--max-size", "the workspace holds %s, and the limit is %s", size(total), size(most))
	}
	if total, most := sum(c.files), limit(limits.MaxFileCount, defaults.MaxFileCount); total > most {
		return 0, tooLarge(c.files, humanize.Comma, "--max-files", "the workspace holds %s files, and the limit is %s", humanize.Comma(total), humanize.Comma(most))
	}
	return c.all, nil
}

func unreadable(err error) error {
	return protocol.ErrorOf(fmt.Errorf("cannot read all of the workspace: %w", err), protocol.WorkspaceInvalid)
}

func (c *census) count(resource, rel string, size, maxFile int64) {
	c.all += size
	names := strings.Split(rel, "/")
	if slices.Contains(names, ".git") || slices.Contains(names, "node_modules") {
		return
	}
	top := path.Join(resource, names[0])
	c.bytes[top] += size
	if c.files[top]++; size > maxFile {
		c.oversized[path.Join(resource, rel)] = size
	}
}

func sum(amounts map[string]int64) (total int64) {
	for _, amount := range amounts {
		total += amount
	}
	return total
}

func tooLarge(amounts map[string]int64, format func(int64) string, flag, message string, args ...any) error {
	const shown = 5
	names := slices.SortedFunc(maps.Keys(amounts), func(a, b string) int { return cmp.Or(cmp.Compare(amounts[b], amounts[a]), cmp.Compare(a, b)) })
	names = names[:min(shown, len(names))]
	for i, name := range names {
		names[i] = fmt.Sprintf("%q (%s)", name, format(amounts[name]))
	}
	return protocol.Errorf(protocol.WorkspaceTooLarge, "%s; the biggest are %s", fmt.Sprintf(message, args...), strings.Join(names, ", ")).
		WithHint("lend less, or raise " + flag)
}
