package site

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

const (
	labelName  = `[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?`
	labelKey   = `(?:` + dnsLabel + `(?:\.` + dnsLabel + `)*/)?` + labelName
	labelValue = `(?:` + labelName + `)?`
)

var (
	labelPattern = regexp.MustCompile(`^(` + labelKey + `)(?:\s*=\s*(` + labelValue + `))?$`)
	taintPattern = regexp.MustCompile(`^(` + labelKey + `)(?:\s*=\s*(` + labelValue + `))?\s*:\s*(\w+)$`)
)

// kubeletLabels are the labels in Kubernetes' namespaces that a kubelet may give
// itself, besides those under kubelet.kubernetes.io and node.kubernetes.io.
var kubeletLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
	"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
	"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
	"beta.kubernetes.io/instance-type", "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
}

func parseLabel(s string) (string, error) {
	match := labelPattern.FindStringSubmatch(s)
	if match == nil {
		return "", errors.New("not a label; write key=value, each of up to 63 letters, digits and . _ -")
	}
	key := match[1]
	under := func(domain string) bool {
		return strings.HasPrefix(key, domain+"/") || strings.Contains(key, "."+domain+"/")
	}
	reserved := under("kubernetes.io") || under("k8s.io")
	if reserved && !under("kubelet.kubernetes.io") && !under("node.kubernetes.io") && !slices.Contains(kubeletLabels, key) {
		return "", errors.New("the kubelet exits when told to give itself this label; use your own prefix or node.kubernetes.io/, or set it with kubectl")
	}
	return key + "=" + match[2], nil
}

func parseTaint(s string) (string, error) {
	if match := taintPattern.FindStringSubmatch(s); match != nil {
		for _, effect := range []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} {
			if strings.EqualFold(match[3], effect) {
				return match[1] + "=" + match[2] + ":" + effect, nil
			}
		}
	}
	return "", errors.New("not a taint; write key=value:EFFECT, with NoSchedule, PreferNoSchedule or NoExecute")
}
