package admin

import (
	"net/http"

	"github.com/rackwake/rackwake/internal/doctor"
	"github.com/rackwake/rackwake/internal/fleet"
)

// Brief is a call of the socket alone, since the doctor works only on the server's host.
const Brief Call[string, doctor.Briefing] = "/v1/brief"

// WithBrief answers Brief, and leaves all other calls to next.
func WithBrief(f *fleet.Fleet, setup doctor.Setup, next http.Handler) http.Handler {
	a := api{http.NewServeMux(), f}
	a.Handle("/", next)
	Brief.handle(a, func(machine string) (doctor.Briefing, error) { return doctor.Brief(f, setup, machine) })
	return a
}
