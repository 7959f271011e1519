package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
	"github.com/rackwake/rackwake/internal/web"
)

// A slowClient takes its reply only after something else has happened.
type slowClient struct {
	*httptest.ResponseRecorder
	meanwhile func()
}

func (c slowClient) Write(body []byte) (int, error) {
	c.meanwhile()
	return c.ResponseRecorder.Write(body)
}

// Replies are written in memory that is used again, and each holds a ticket.
func TestNoMachineGetsAnothersIgnition(t *testing.T) {
	for _, size := range []int{1, 100_000} {
		r := NewRig(t, Files{"groups/lab.yaml": Workers(3), "groups/role.bu": Motd(strings.Repeat("x", size))})
		handler := web.Boot(r.Fleet)
		var ask func(n int)
		ask = func(n int) {
			reply := slowClient{httptest.NewRecorder(), func() {
				if n > 0 {
					ask(n - 1)
				}
			}}
			handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/ignition?mac="+WorkerMAC(n), nil))
			name := fmt.Sprint("w", n)
			Equal(t, name+" has its own", reply.Body.String() == string(r.Served(name)), true)
		}
		ask(2)
		ask(2)
	}
}
