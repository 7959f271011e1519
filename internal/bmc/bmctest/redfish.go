// Package bmctest owns the BMCs that tests talk to: a stand-in for a Redfish service,
// and the real ipmi_sim.
package bmctest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The account of every BMC here.
const (
	User     = "admin"
	Password = "hunter2:/@,"
)

// The values that DMTF's ComputerSystem v1.28 and Resource v1.24 allow.
var (
	bootEnums = map[string][]string{
		"BootSourceOverrideEnabled": {"Disabled", "Once", "Continuous"},
		"BootSourceOverrideMode":    {"Legacy", "UEFI"},
		"BootSourceOverrideTarget": strings.Fields(`None Pxe Floppy Cd Usb Hdd BiosSetup Utilities Diags UefiShell
			UefiTarget SDCard UefiHttp RemoteDrive UefiBootNext Recovery`),
	}
	resetEnum = strings.Fields(`On ForceOff GracefulShutdown GracefulRestart ForceRestart Nmi ForceOn
		PushPowerButton PowerCycle Suspend Pause Resume FullPowerCycle Sleep Hibernate`)
)

// A System says how a stand-in's system starts out, and which habits of real BMCs it has.
type System struct {
	// Power and Mode default to On and UEFI. The Mode "none" leaves the property out.
	Power, Mode string
	// ResetTypes and Targets are those allowed. If nil, none are listed, and all are.
	ResetTypes, Targets []string
	// ActionInfo lists the reset types in a resource of their own.
	ActionInfo bool
	// Pending takes the boot override only in its settings resource.
	Pending bool
	// ETag is "" for none, "strong" to demand it, "weak" to demand it without the W/ that
	// it is given with, or "broken" to refuse any.
	ETag string
	// FixedMode refuses a write of the mode, and ForgetsMode goes to Legacy without one.
	FixedMode, ForgetsMode bool
	// Deaf accepts a boot override and drops it.
	Deaf bool
	// Slow is how many reads see PoweringOn or PoweringOff.
	Slow int
	// Refuses is a reset type that fails.
	Refuses string

	boot           map[string]string
	version, reads int
}

// A StandIn is a Redfish service written from DMTF's schema. It is no vendor's BMC. Of
// what the schema lets a client write, it takes only the boot override and Reset.
type StandIn struct {
	*httptest.Server
	mu      sync.Mutex
	systems map[string]*System
	log     []string
	before  func(http.ResponseWriter, *http.Request) bool
}

type object = map[string]any

const systemsPath = "/redfish/v1/Systems"

// NewStandIn serves systems, whose ids count from 1, over TLS on loopback.
func NewStandIn(t testing.TB, systems ...System) *StandIn {
	s := &StandIn{systems: map[string]*System{}}
	for i, sys := range systems {
		s.systems[fmt.Sprint(i+1)] = sys.start()
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /redfish/v1/{$}", func(w http.ResponseWriter, r *http.Request) {
		reply(w, r, "ServiceRoot.v1_15_0.ServiceRoot", object{"Id": "RootService", "RedfishVersion": "1.17.0", "Systems": link(systemsPath)})
	})
	mux.HandleFunc("GET "+systemsPath, func(w http.ResponseWriter, r *http.Request) {
		members := []object{}
		for _, id := range slices.Sorted(maps.Keys(s.systems)) {
			members = append(members, link(systemsPath+"/"+id))
		}
		reply(w, r, "ComputerSystemCollection.ComputerSystemCollection", object{"Members": members, "Members@odata.count": len(members)})
	})
	for pattern, handle := range map[string]func(*System, http.ResponseWriter, *http.Request){
		"GET %s": (*System).show, "GET %s/Settings": (*System).show, "GET %s/ResetActionInfo": (*System).showResetInfo,
		"PATCH %s": s.patch, "PATCH %s/Settings": s.patch, "POST %s/Actions/ComputerSystem.Reset": s.reset,
	} {
		mux.HandleFunc(fmt.Sprintf(pattern, systemsPath+"/{id}"), func(w http.ResponseWriter, r *http.Request) {
			if sys := s.systems[r.PathValue("id")]; sys != nil {
				handle(sys, w, r)
			} else {
				refuse(w, http.StatusNotFound, "ResourceNotFound")
			}
		})
	}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch user, password, _ := r.BasicAuth(); {
		case s.before != nil && s.before(w, r):
		case r.URL.Path != "/redfish/v1/" && (user != User || password != Password):
			refuse(w, http.StatusUnauthorized, "NoValidSession")
		case r.Method != http.MethodGet && r.Header.Get("Content-Type") != "application/json":
			refuse(w, http.StatusUnsupportedMediaType, "HeaderInvalid")
		default:
			mux.ServeHTTP(w, r)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // clients that refuse the certificate
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

// Address is the stand-in's in a cluster file.
func (s *StandIn) Address() string {
	return "redfish://" + User + "@" + s.Listener.Addr().String()
}

// Pin is the SHA-256 of its certificate.
func (s *StandIn) Pin() string {
	return fmt.Sprintf("%x", sha256.Sum256(s.Certificate().Raw))
}

// Before has a function see each request first, and report whether it has answered.
func (s *StandIn) Before(f func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = f
}

// Log has each reset as "ID:TYPE", with "(TARGET,MODE)" if the system then booted.
func (s *StandIn) Log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.log, " ")
}

func link(path string) object { return object{"@odata.id": path} }

func reply(w http.ResponseWriter, r *http.Request, kind string, body object) {
	body["@odata.id"], body["@odata.type"], body["Name"] = r.URL.Path, "#"+kind, "Stand-in"
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

func refuse(w http.ResponseWriter, status int, id string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{ // the client may have gone
		"code": "Base.1.18.GeneralError", "message": "See ExtendedInfo.",
		"@Message.ExtendedInfo": []object{{"MessageId": "Base.1.18." + id, "Message": id + "."}},
	}})
}
