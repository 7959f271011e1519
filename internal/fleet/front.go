package fleet

import (
	"net"
	"net/http"
	"net/netip"
)

// A Front is the bases by which machines reach the HTTP and the TLS listener.
type Front struct {
	BootURL, JoinURL string
}

// A Peer is the two ends of a request. Either may be zero.
type Peer struct {
	// Addr is the machine's, and Via the server's own that it asked.
	Addr, Via netip.Addr
}

// PeerOf returns the ends of an HTTP request, which are zero if it is not on IP.
func PeerOf(r *http.Request) Peer {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	own, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return Peer{Addr: from.Addr().Unmap(), Via: own.AddrPort().Addr().Unmap()}
}

// FrontAt returns the URLs for machines that reach the server at one of its addresses.
func (f *Fleet) FrontAt(own netip.Addr) Front {
	if front, known := f.Fronts[own]; known {
		return front
	}
	return Front{f.BootURL, f.JoinURL}
}
