package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/doctor"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// findings returns those that the doctor is told over the socket, a line each.
func findings(t *testing.T, r *Rig) string {
	t.Helper()
	reply, setup := httptest.NewRecorder(), doctor.Setup{Posts: []doctor.Post{{}}}
	admin.SocketHandler(r.Fleet, nil, setup).ServeHTTP(reply, httptest.NewRequest("POST", string(admin.Brief), strings.NewReader(`""`)))
	var b doctor.Briefing
	if err := json.Unmarshal(reply.Body.Bytes(), &b); err != nil {
		t.Fatalf("%v in: %s", err, reply.Body)
	}
	var lines strings.Builder
	for _, f := range b.Files {
		fmt.Fprintf(&lines, "%s %s: %s\n", f.Verdict, f.Check, f.Message)
	}
	return lines.String()
}

func TestTheDoctorHearsOfOtherServersAndOfTheLedger(t *testing.T) {
	etcd, files := StartEtcd(t), Files{"groups/lab.yaml": Lab}
	first := OpenRigOn(t, Site(t, files), etcd.NewJournal())
	second := first.Second(files)
	Until(t, time.Minute, "the first to see the second", func() bool { return strings.Contains(first.Scrape(), `rackwake_other_servers{site="same"} 1`) })
	for _, check := range []string{" ledger:", " servers:"} {
		Equal(t, "while all is well,"+check, strings.Contains(findings(t, first), check), false)
	}

	second.Edit(Files{"groups/lab.yaml": Lab + "approve: all\n"})
	Contains(t, findings(t, first), "problem servers: wipes and new clusters must wait: the site of first differs from that of second")

	etcd.Kill()
	Write(t, first.Dirs, Files{"groups/lab.yaml": strings.ReplaceAll(Lab, "node3", "node4")})
	Contains(t, findings(t, first), "problem ledger: installs, claims and new leases must wait: ", "problem site: its latest edits are not in service")
}
