//go:build linux

package cli

import (
	"context"
	"errors"
	"os/exec"
	"testing"

	"github.com/rackwake/rackwake/internal/testkit"
)

func TestOutcomeOfACommandInALab(t *testing.T) {
	for _, tt := range []struct {
		name, script string
		cause, want  error
	}{
		{"its own status", "exit 7", nil, exitStatus(7)},
		{"the user's signal", "kill $$", errors.New("interrupted"), exitStatus(143)},
		{"the lab's end", "kill $$", errLabEnded, errLabEnded},
		{"done just before that", "true", errLabEnded, nil},
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		if tt.cause != nil {
			cancel(tt.cause)
		}
		testkit.Equal(t, tt.name, commandOutcome(ctx, exec.Command("sh", "-c", tt.script).Run()), tt.want)
		cancel(nil)
	}
}
