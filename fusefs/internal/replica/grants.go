package replica

import (
	"cmp"
	"path"
	"slices"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// The export enforces the grants. The mount knows enough of them to refuse at
// once what is certain to be refused, and to wait for the verdict on what might be.

func (r *Replica) welcome(terms wire.Terms) {
	r.terms = terms
	r.hide, _ = rules.Compile(terms.Hide)
	r.protect, _ = rules.Compile(terms.Protect)
	r.ask, _ = rules.Compile(terms.Ask)
}

// vet refuses an op on a protected file, and reports whether the op should wait for the source.
func (r *Replica) vet(op *wire.Op) (wait bool, err error) {
	if slices.ContainsFunc(r.tree.Operands(op), func(n *tree.Node) bool { return n.Protected }) {
		r.reportRefusal(op)
		return false, syscall.EACCES
	}
	n, other := r.tree.ByID(op.File.ID), r.tree.ByID(op.Other.ID)
	if r.mayAsk(op, n) {
		return true, nil
	}
	switch op.Kind {
	case wire.OpMake, wire.OpLink:
		return r.contested(op.Dir, op.Name, n), nil
	case wire.OpUnlink:
		return r.terms.CountsDeletes && !n.ID.Made(), nil
	case wire.OpRmdir:
		return n.HasHidden(), nil
	case wire.OpRename:
		// Only the source knows all that lies in a directory.
		whole := n.Mode.IsDir() && (!n.Private() || len(r.hide)+len(r.protect)+len(r.terms.Local) > 0)
		return whole || r.contested(op.NewDir, op.NewName, n) || (other != nil && other.HasHidden()), nil
	case wire.OpSetAttr:
		return n == r.tree.Root && op.Has(wire.SetMode), nil
	case wire.OpWrite:
		if left := r.terms.WriteLeft; left != nil {
			*left -= op.Size
			return *left < 0, nil
		}
	default:
	}
	return false, nil
}

// reportRefusal tells the journal of an op that the source will not see.
func (r *Replica) reportRefusal(op *wire.Op) {
	if n := cmp.Or(r.tree.ByID(op.Dir.ID), r.tree.ByID(op.File.ID)); n != nil {
		r.push(&wire.Op{Kind: wire.OpRefused, Offset: int64(op.Kind), Target: path.Join(n.Path(), op.Name)})
	}
}

// contested reports whether a name that looks free may be closed to n.
func (r *Replica) contested(in wire.Ref, name string, n *tree.Node) bool {
	dir := r.tree.ByID(in.ID)
	if dir.HasHidden() {
		return true
	}
	if len(r.hide)+len(r.protect) == 0 && !rules.Reserved(".git/"+name) {
		return false
	}
	rel := path.Join(dir.Path(), name)
	return (rules.Reserved(rel) && (!dir.Private() || rules.Reserved(name))) || r.hide.Match(rel, n.Mode.IsDir()) || r.protect.Match(rel, n.Mode.IsDir())
}
