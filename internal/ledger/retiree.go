package ledger

import (
	"iter"
	"net/netip"
)

// A Node is a place in a cluster.
type Node struct {
	Cluster string `json:"cluster"`
	Domain  string `json:"domain"`
}

func (n Node) key() string {
	return n.Cluster + "/" + n.Domain
}

// A Retiree is a generation that has left its machine, and that its cluster has yet
// to remove.
type Retiree struct {
	Node
	Record     RecordID     `json:"record"`
	Generation GenerationID `json:"generation"`
	Founding   int          `json:"founding,omitempty"`
	Name       string       `json:"name"`
	Role       string       `json:"role"`
	Address    netip.Addr   `json:"address,omitzero"`
}

// Retiree returns the retiree that holds a node.
func (tx *Tx) Retiree(n Node) (Retiree, bool) {
	return retired.get(tx, n.key())
}

// Retirees yields those of a cluster.
func (tx *Tx) Retirees(cluster string) iter.Seq[Retiree] {
	return retired.under(tx, Node{Cluster: cluster}.key())
}

// PutRetiree stores r in place of any other that holds its node.
func (tx *Tx) PutRetiree(r Retiree) {
	retired.put(tx, r.key(), r)
}

// DeleteRetiree drops the retiree that holds a node.
func (tx *Tx) DeleteRetiree(n Node) {
	retired.delete(tx, n.key())
}

// DeleteRetirees drops those of every cluster.
func (tx *Tx) DeleteRetirees() {
	tx.wrote = true
	tx.check(tx.bolt.DeleteBucket([]byte(retired)))
	_, err := tx.bolt.CreateBucket([]byte(retired))
	tx.check(err)
}
