package ledger

import (
	"crypto/rand"
	"iter"
	"net/netip"
	"slices"
	"time"
)

// A Server is one of those that share a ledger.
type Server struct {
	Name     string   `json:"name"`
	BootURLs []string `json:"boot_urls"`
	JoinURLs []string `json:"join_urls"`
	// Site is the digest of its site.
	Site     string    `json:"site"`
	Standing Standing  `json:"standing,omitempty"`
	Seen     time.Time `json:"seen"`
	// Addrs are those of its interfaces, and DNS says that it answers DNS on them.
	Addrs []netip.Addr `json:"addrs,omitempty"`
	DNS   bool         `json:"dns,omitempty"`
}

// A Standing says what has become of a server's site. It is empty for one that the records
// have never followed.
type Standing string

// The standings.
const (
	Latest   Standing = "latest"
	Replaced Standing = "replaced"
)

// Server returns the server that has a name.
func (tx *Tx) Server(name string) (Server, bool) {
	return servers.get(tx, name)
}

// Servers yields every server, running or not.
func (tx *Tx) Servers() iter.Seq[Server] {
	return servers.under(tx, "")
}

// Running reports whether a server was running a second ago.
func (tx *Tx) Running(s Server) bool {
	return tx.ledger.shared != nil && slices.Contains(*tx.ledger.shared.present.Load(), s.Name)
}

// PutServer stores s.
func (tx *Tx) PutServer(s Server) {
	servers.put(tx, s.Name, s)
}

// DeleteServer drops s.
func (tx *Tx) DeleteServer(s Server) {
	servers.delete(tx, s.Name)
}

// A Listing stands for which records there are, with which names and MACs.
type Listing string

// Listing returns the current one.
func (tx *Tx) Listing() Listing {
	current, _ := listing.get(tx, "current")
	return current
}

// NewListing tells other servers that their machines have to find their records again.
func (tx *Tx) NewListing() {
	listing.put(tx, "current", Listing(rand.Text()))
}
