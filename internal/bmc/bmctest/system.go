package bmctest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const enabled, target, mode = "BootSourceOverrideEnabled", "BootSourceOverrideTarget", "BootSourceOverrideMode"

func (sys System) start() *System {
	sys.Power = cmp.Or(sys.Power, "On")
	sys.boot = map[string]string{enabled: "Disabled", target: "None"}
	if sys.Mode != "none" {
		sys.boot[mode] = cmp.Or(sys.Mode, "UEFI")
	}
	return &sys
}

func (sys *System) etag() string { return fmt.Sprintf(`"%d"`, sys.version) }

func (sys *System) show(w http.ResponseWriter, r *http.Request) {
	if sys.reads++; sys.reads > sys.Slow {
		sys.Power = strings.TrimPrefix(sys.Power, "Powering")
	}
	path := systemsPath + "/" + r.PathValue("id")
	boot, reset := object{}, object{"target": path + "/Actions/ComputerSystem.Reset"}
	for name, value := range sys.boot {
		boot[name] = value
	}
	if sys.Targets != nil {
		boot[target+"@Redfish.AllowableValues"] = sys.Targets
	}
	if sys.ActionInfo {
		reset["@Redfish.ActionInfo"] = path + "/ResetActionInfo"
	} else if sys.ResetTypes != nil {
		reset["ResetType@Redfish.AllowableValues"] = sys.ResetTypes
	}
	body := object{"Id": r.PathValue("id"), "PowerState": sys.Power, "Boot": boot, "Actions": object{"#ComputerSystem.Reset": reset}}
	if sys.Pending {
		body["@Redfish.Settings"] = object{"SettingsObject": link(path + "/Settings")}
	}
	if sys.ETag == "weak" {
		w.Header().Set("ETag", "W/"+sys.etag())
	} else if sys.ETag != "" {
		w.Header().Set("ETag", sys.etag())
	}
	reply(w, r, "ComputerSystem.v1_28_0.ComputerSystem", body)
}

func (sys *System) showResetInfo(w http.ResponseWriter, r *http.Request) {
	reply(w, r, "ActionInfo.v1_1_2.ActionInfo", object{"Id": "ResetActionInfo", "Parameters": []object{
		{"Name": "ResetType", "Required": true, "DataType": "String", "AllowableValues": sys.ResetTypes},
	}})
}

func allows(list []string, value string) bool { return list == nil || slices.Contains(list, value) }

func (s *StandIn) patch(sys *System, w http.ResponseWriter, r *http.Request) {
	// Maps, since a struct would match names in any case.
	var body map[string]map[string]string
	err := json.NewDecoder(r.Body).Decode(&body)
	switch match := r.Header.Get("If-Match"); {
	case match == "" && sys.ETag != "" && sys.ETag != "broken":
		refuse(w, http.StatusPreconditionRequired, "PreconditionRequired")
	case match != "" && (match != sys.etag() || sys.ETag == "broken"):
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case err != nil:
		refuse(w, http.StatusBadRequest, "PropertyValueTypeError")
	case len(body) != 1 || len(body["Boot"]) == 0 || sys.Pending != strings.HasSuffix(r.URL.Path, "/Settings"):
		refuse(w, http.StatusBadRequest, "PropertyNotWritable")
	case sys.bootFault(body["Boot"]) != "":
		refuse(w, http.StatusBadRequest, sys.bootFault(body["Boot"]))
	default:
		if sys.version++; sys.ForgetsMode {
			sys.boot[mode] = "Legacy"
		}
		if !sys.Deaf {
			maps.Copy(sys.boot, body["Boot"])
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func (sys *System) bootFault(boot map[string]string) string {
	for name, value := range boot {
		switch {
		case sys.boot[name] == "":
			return "PropertyUnknown"
		case name == mode && sys.FixedMode:
			return "PropertyNotWritable"
		case !slices.Contains(bootEnums[name], value), name == target && !allows(sys.Targets, value):
			return "PropertyValueNotInList"
		}
	}
	return ""
}

func (s *StandIn) reset(sys *System, w http.ResponseWriter, r *http.Request) {
	var body map[string]string
	err := json.NewDecoder(r.Body).Decode(&body)
	kind := body["ResetType"]
	from, to := "On", "On"
	switch kind {
	case "On", "ForceOn":
		from = "Off"
	case "ForceOff", "GracefulShutdown":
		to = "Off"
	}
	switch {
	case err != nil || len(body) != 1 || kind == "":
		refuse(w, http.StatusBadRequest, "ActionParameterUnknown")
	case !slices.Contains(resetEnum, kind) || !allows(sys.ResetTypes, kind):
		refuse(w, http.StatusBadRequest, "ActionParameterValueNotInList")
	case kind == sys.Refuses:
		refuse(w, http.StatusInternalServerError, "InternalError")
	case sys.Power != from:
		refuse(w, http.StatusConflict, "ResourceInUse")
	default:
		entry := r.PathValue("id") + ":" + kind
		if to == "On" {
			entry += "(" + sys.bootOnce() + "," + sys.boot[mode] + ")"
		}
		s.log = append(s.log, entry)
		sys.Power, sys.reads, sys.version = "Powering"+to, 0, sys.version+1
		w.WriteHeader(http.StatusNoContent)
	}
}

// bootOnce returns what the system boots from, and uses a one-time override up.
func (sys *System) bootOnce() string {
	from := sys.boot[target]
	switch sys.boot[enabled] {
	case "Disabled":
		return "Hdd"
	case "Once":
		sys.boot[enabled], sys.boot[target] = "Disabled", "None"
	}
	return from
}
