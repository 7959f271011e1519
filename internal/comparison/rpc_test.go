package comparison

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	"github.com/rackwake/rackwake/internal/matchbox/rpctest"
)

type client = rpctest.Client

// A method is one of the client's, as in client.GroupGet.
type method[In, Out proto.Message] func(client, context.Context, In, ...grpc.CallOption) (Out, error)

func (m method[In, Out]) ask(p pair, s server, in In) answer {
	out, err := m(s.api, p.t.Context(), in)
	if code := status.Code(err); code == codes.Unavailable || code == codes.Unimplemented {
		p.t.Fatalf("the call did not reach its method: %v", err)
	} else if err != nil {
		return answer{false, err.Error()}
	}
	// Rackwake always sends a boot, where Matchbox may leave it out.
	var profiles []*rpcpb.Profile
	switch out := proto.Message(out).(type) {
	case *rpcpb.OneProfile:
		profiles = append(profiles, out.GetProfile())
	case *rpcpb.AllProfiles:
		profiles = out.GetProfiles()
	}
	for _, profile := range profiles {
		if profile.Boot == nil && s.url == p.theirs.url {
			profile.Boot = &rpcpb.Boot{}
		}
	}
	return answer{true, prototext.MarshalOptions{Multiline: true, EmitUnknown: true}.Format(out)}
}

// call compares the replies to one call, and reports whether Matchbox's was a success.
func call[In, Out proto.Message](p pair, name string, m method[In, Out], in In) bool {
	theirs := m.ask(p, p.theirs, in)
	p.judge(topic{"gRPC", name}, fmt.Sprintf("%s %v", name, in), theirs, m.ask(p, p.ours, in))
	return theirs.ok
}

// change compares a Put or else a Delete, and a Get before and after it.
func change[Got, Value proto.Message](p pair, noun, id string, putting bool,
	get method[*rpcpb.Key, Got], remove method[*rpcpb.Key, *rpcpb.Nothing], put method[Value, *rpcpb.Nothing], value Value,
) {
	key := &rpcpb.Key{Id: id}
	switch exists := call(p, noun+"Get", get, key); {
	case putting:
		call(p, noun+"Put", put, value)
	case exists:
		call(p, noun+"Delete", remove, key)
	default:
		p.onlyOursSucceeds(topic{"gRPC", noun + "Delete"}, "deleting the missing "+id, remove.ask(p, p.theirs, key), remove.ask(p, p.ours, key))
	}
	call(p, noun+"Get", get, key)
}

func (p pair) lists() {
	call(p, "GroupList", client.GroupList, &rpcpb.Nothing{})
	call(p, "ProfileList", client.ProfileList, &rpcpb.Nothing{})
}

// selects compares what a machine would get. Its MAC must be normal already, since only
// Rackwake would make it so.
func (p pair) selects(labels map[string]string) {
	if len(labels) == 0 {
		// With no labels at all, Matchbox's Select misses a selector of empty values that its HTTP matches.
		labels = map[string]string{"unused": ""}
	}
	query := &rpcpb.Query{Labels: labels}
	call(p, "SelectGroup", client.SelectGroup, query)
	call(p, "SelectProfile", client.SelectProfile, query)
}
