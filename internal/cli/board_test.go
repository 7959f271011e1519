package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/problem"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func drawn(p picture, width, height int, now time.Time) string {
	var texts []string
	for _, l := range p(width, height, now) {
		texts = append(texts, l.text)
	}
	return strings.Join(texts, "\n")
}

func TestBoardPutsProblemsFirst(t *testing.T) {
	now := time.Now()
	var b board
	for i := range 5000 {
		b.Rows = append(b.Rows, fleet.Row{Name: fmt.Sprint("w", i), Cluster: "lab", Role: "worker", State: ledger.Ready, Since: now})
	}
	b.Rows[10].State = ledger.Armed
	b.Rows[20].State = ledger.Installing
	b.Rows[30].Problem, b.Rows[30].Message = fleet.ProblemDrift, "edited"
	b.Rows[4999].Problem, b.Rows[4999].Message = fleet.ProblemDisk, "/dev/sda holds data\x1b[2J and is left alone; reprovision it"
	Equal(t, "board", drawn(b.picture, 66, 10, now.Add(5*time.Minute)), `4998 of 5000 ready, 1 installing, 1 armed; 2 with a problem.
NAME   ROLE    IP  STATE       STEP  FOR  NOTE
w4999  worker  -   ready       -     5m   disk: /dev/sda holds data [2J and is left alone; reprovision it
w30    worker  -   ready       -     5m   drift: edited
w20    worker  -   installing  -     5m
w10    worker  -   armed       -     5m
w0     worker  -   ready       -     5m
... and 4995 more
w4999: disk: /dev/sda holds data [2J and is left alone;
  reprovision it`)

	b.Errors = problem.List{{Message: strings.Repeat("long ", 100)}}
	for height := 3; height < 30; height++ {
		if lines := b.picture(80, height, now); len(lines) != height {
			t.Errorf("%d lines for a height of %d", len(lines), height)
		}
	}
	Contains(t, drawn(b.picture, 1, 1, now), "4998")
}

func TestPlainWatchPrintsEachChangeOnce(t *testing.T) {
	fault := problem.Problem{Message: "broken"}
	before := fleet.Status{Rows: []fleet.Row{{Name: "same"}, {Name: "moves"}, {Name: "goes"}}, Errors: problem.List{fault}}
	after := fleet.Status{Rows: []fleet.Row{{Name: "same", Since: time.Now()}, {Name: "moves", Message: "a\r\n\x1b[2J\u009bb"}, {Name: "comes"}}, Errors: before.Errors}
	Equal(t, "at first", len(changedLines(nil, before)), 4)
	Equal(t, "errors at first", len(newErrors(nil, before)), 1)
	Equal(t, "errors later", len(newErrors(&before, after)), 0)
	lines := changedLines(&before, after)
	Equal(t, "later", len(lines), 3)
	Contains(t, lines[0], "moves", "a   [2J b")
	Contains(t, lines[1], "comes")
	Equal(t, "the last", lines[2], "goes is no longer listed")
}

func TestAnOldPictureSaysSo(t *testing.T) {
	heard := time.Now()
	p := picture(board{}.picture).asOf(heard)
	Equal(t, "after 9s", drawn(p, 80, 9, heard.Add(9*time.Second)), drawn(board{}.picture, 80, 9, heard))
	Contains(t, drawn(p, 80, 9, heard.Add(11*time.Second)), "Not live: no answer from the server for 11s.\n0 of 0 ready")
}

func TestWaitGivesUpOnAServerThatHangs(t *testing.T) {
	state := t.TempDir()
	listener, err := admin.Listen(state)
	OK(t, err)
	defer listener.Close()
	e := &env{server: admin.NewClient(state), stdout: io.Discard}
	_, _, err = waitCommand{Timeout: duration(time.Millisecond)}.follow(t.Context(), e, time.Millisecond)
	Contains(t, fmt.Sprint(err), "gave up after 1ms, since the server does not answer")
}
