package protocol

// Grants are an addition. They narrow what a task may see and do, beyond its access mode.
type Grants struct {
	// These are patterns, as in a .gitignore at the top of each resource, except that letter case never counts.

	// Hide names what does not exist for the task.
	Hide []string `json:"hide,omitempty"`
	// Protect names what it may only read.
	Protect []string `json:"protect,omitempty"`
	// Ask names what it may change only with the owner's approval.
	Ask []string `json:"ask,omitempty"`
	// Allow lifts the default rules, which hide secrets and hold changes to files that run code.
	Allow []string `json:"allow,omitempty"`
	// Local names folders that live on the executor's disk, and are discarded when the lease ends. The owner's own are hidden.
	Local []string `json:"local,omitempty"`

	// MaxWrite bounds the bytes that the task writes, and MaxDeletes the owner's files that it removes. Nil is no limit.
	MaxWrite   *int64 `json:"maxWrite,omitempty"`
	MaxDeletes *int64 `json:"maxDeletes,omitempty"`
	// AskAtLimit holds a change past those for approval, instead of refusing it.
	AskAtLimit bool `json:"askAtLimit,omitempty"`
}

// A NoticeKind says what the owner is being told.
type NoticeKind string

// The kinds of notice.
const (
	// NoticeHidden names a secret that a default rule hid.
	NoticeHidden NoticeKind = "hidden"
	// NoticeLinked names a file that is hidden because it is a hard link to a hidden one.
	NoticeLinked NoticeKind = "linked"
	// NoticeFaultyRules names a .awcprules file below the top that cannot be read, so that all in its folder is hidden.
	NoticeFaultyRules NoticeKind = "faultyRules"
	// NoticeCreated names a file that the task made, and that a default rule would otherwise have covered.
	NoticeCreated NoticeKind = "created"
	// NoticeRefused names a change in a snapshot that the grants do not allow, and that is left out.
	NoticeRefused NoticeKind = "refused"
	// NoticeHeld names a change in a snapshot that needs approval, so that the snapshot waits to be applied.
	NoticeHeld NoticeKind = "held"
	// NoticeCommitted names a setting or a hook that a branch, a tag, the stash, HEAD or the index has gained, and that a checkout would write although it has not been released.
	NoticeCommitted NoticeKind = "committed"
	// NoticeNoAttributes names a file that was applied without the extended attributes that the task gave it.
	NoticeNoAttributes NoticeKind = "noAttributes"
	// NoticeSetAside names the first of the task's new files whose place the owner's history or ignored files have. SavedAs is a ZIP file of them all.
	NoticeSetAside NoticeKind = "setAside"
	// NoticeMaxWrite and NoticeMaxDeletes name the file at which a limit was reached.
	NoticeMaxWrite   NoticeKind = "maxWrite"
	NoticeMaxDeletes NoticeKind = "maxDeletes"
	// NoticeMaxJournal names the file at which the journal was full.
	NoticeMaxJournal NoticeKind = "maxJournal"
	// NoticeOverwritten names a file whose owner changed it during the lease, before the task overwrote or removed it.
	NoticeOverwritten NoticeKind = "overwritten"
	// NoticeOvertaken names a file that the task changed, and that its owner then overwrote during the lease.
	NoticeOvertaken NoticeKind = "overtaken"
	// NoticeBothChanged names a file that both changed during the lease, where nothing shows whether the first change survived.
	NoticeBothChanged NoticeKind = "bothChanged"
	// NoticeHost has, as its Path, a HOST:PORT that the task was refused. It has no Resource.
	NoticeHost NoticeKind = "host"
)

// A Notice is an addition: something about a lease that its owner should know.
type Notice struct {
	Kind     NoticeKind `json:"kind"`
	Resource string     `json:"resource"`
	Path     string     `json:"path"`
	// Reason says what is wrong with faulty rules, or which commit has a file.
	Reason string `json:"reason,omitempty"`
	// SavedAs is where a copy of the overwritten version is, on the delegator's machine.
	SavedAs string `json:"savedAs,omitempty"`
	// Lease is set if the other side of a collision was that lease, and not the owner.
	Lease string `json:"lease,omitempty"`
}
