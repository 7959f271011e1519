package e2e

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// room is how many machines run at once, beside TestInstallOnce's. It is more than there are
// cores, since firmware spends about ten seconds of each UEFI netboot waiting on a clock.
var (
	room  = int64(runtime.GOMAXPROCS(0) + 1)
	queue = semaphore.NewWeighted(room)
)

// parallel runs a test beside the others, once there is room for its machines.
func parallel(t *testing.T, machines int64) {
	t.Helper()
	t.Parallel()
	machines, since := min(machines, room), time.Now()
	OK(t, queue.Acquire(t.Context(), machines))
	t.Cleanup(func() { queue.Release(machines) })
	t.Log("waited for its turn for", time.Since(since).Round(time.Second))
}
