package fleet

import (
	"github.com/coreos/go-semver/semver"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/ipxe"
)

// A Request asks for one of a machine's configs.
type Request struct {
	Kind  groups.Kind
	Query groups.Query
	From  Peer
	// Knows is the newest Ignition spec that the client reads, or nil.
	Knows *semver.Version
	// Room is memory that the answer may be written in. It may be nil.
	Room []byte
	// ToSign says that the client gets only the answer's signature, and fetches the text apart.
	ToSign bool
	// ByTFTP says that the client is our own grub.cfg, which tells only a MAC and a CPU.
	ByTFTP bool
}

// Answer serves a listed machine from its cluster file, and any other from its group.
// It changes nothing in the ledger.
func (f *Fleet) Answer(r Request) ([]byte, error) {
	nic := r.Query.Labels.MAC()
	m := f.Site().ByMAC(nic)
	switch {
	case m == nil:
		return f.answerGuest(r, nic)
	case r.Kind == groups.Ignition && r.ToSign:
		return nil, refuse(Unlisted, "the Ignition of a cluster file's machine has a new ticket each time, so no signature can fit it")
	case f.DropIn:
		return f.holdOrRefuse(r, refuse(NotYet, "%s is listed at %s, and only `rackwake serve` boots the machines of cluster files", m.Name, m.Place))
	case stepOf(r.Kind) == StepScript:
		return f.bootScript(r, nic)
	case r.Kind == groups.Ignition:
		return f.ignition(r, nic)
	}
	return nil, refuse(Unlisted, "%s is listed at %s, and a cluster file gives no /%s", m.Name, m.Place, r.Kind)
}

func stepOf(kind groups.Kind) Step {
	if kind == groups.IPXE || kind == groups.GRUB {
		return StepScript
	}
	return Step(kind)
}

// holdOrRefuse gives iPXE, which shows no error's body, a script that prints it.
func (f *Fleet) holdOrRefuse(r Request, err error) ([]byte, error) {
	if r.Kind != groups.IPXE || GroundOf(err) != NotYet {
		return nil, err
	}
	return ipxe.Hold(f.FrontAt(r.From.Via).BootURL, r.Query.Labels.Encode(), err.Error(), f.OtherBootURLs()...), nil
}
