package cli

import (
	"context"
	"reflect"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
)

// pollInterval is how often a command that follows the server asks it again.
const pollInterval = 500 * time.Millisecond

// watch shows the answer to a call, and if again is true, each change of it. live is
// the screen that show draws on, if any.
func watch[In, Out any](ctx context.Context, e *env, live *screen, again bool, call admin.Call[In, Out], in In, show func(Out) error) error {
	for shown := (*Out)(nil); ; time.Sleep(pollInterval) {
		out, err := call.Do(ctx, e.server, in)
		if err == nil && live != nil {
			live.renew()
		}
		if err == nil && !reflect.DeepEqual(&out, shown) {
			shown, err = &out, show(out)
		}
		if err != nil || !again {
			return err
		}
	}
}
