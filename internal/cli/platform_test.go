package cli

import (
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestCommandsSayWhereTheyRun(t *testing.T) {
	for command, want := range map[string][3]bool{
		"check": {true, true, true}, "render": {true, true, true}, "serve": {true, true, false}, "lab": {true, false, false},
	} {
		for i, system := range []string{"linux", "darwin", "windows"} {
			err := runsOn(system, command)
			if Equal(t, command+" on "+system, err == nil, want[i]); err != nil {
				Contains(t, err.Error(), command, "Linux")
			}
		}
	}
}
