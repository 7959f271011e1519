package admin

import (
	"errors"
	"net/http"

	"github.com/rackwake/rackwake/internal/fleet"
)

// Admit is a call of the socket alone, so that whoever has stolen the token cannot
// learn the next one or lock the operator out.
const Admit Call[AdmitRequest, Access] = "/v1/admit"

// An AdmitRequest may ask for a new token, which voids the old one.
type AdmitRequest struct {
	Rotate bool `json:"rotate"`
}

// Access is what it takes to use the admin listener.
type Access struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// MetricsToken opens only /metrics.
	MetricsToken string `json:"metrics_token"`
	// CA is the site's, as PEM.
	CA string `json:"ca"`
}

// SocketHandler returns the API with Admit. The gate is nil if there is no admin listener.
func SocketHandler(f *fleet.Fleet, g *Gate) http.Handler {
	a := api{http.NewServeMux(), f}
	a.Handle("/", Handler(f))
	Admit.handle(a, func(r AdmitRequest) (Access, error) {
		if g == nil {
			return Access{}, errors.New("the server has no admin listener; start it with `rackwake serve --admin-address 127.0.0.1:8090`")
		}
		if r.Rotate {
			if err := g.token.rotate(); err != nil {
				return Access{}, err
			}
			f.Log.Info("admin token rotated")
		}
		return Access{g.url, g.token.get(), g.token.forMetrics(), string(f.Keys.CA())}, nil
	})
	return a
}
