package display

import (
	"fmt"

	"github.com/awcp-mount/awcp-mount/daemon/doctor"
)

// Finding prints one result of doctor.
func Finding(f doctor.Finding) {
	const longest = 1000
	fmt.Printf("%-8s %-8s %s\n", f.Verdict, f.Check, line(f.Detail, longest))
	if f.Remedy != "" {
		fmt.Printf("%17s %s\n", "remedy:", line(f.Remedy, longest))
	}
}
