package bmc

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/stmcginnis/gofish/common"
)

// httpStatus returns that of a refusal, or 0.
func httpStatus(err error) int {
	if refusal, ok := errors.AsType[*common.Error](err); ok {
		return refusal.HTTPReturnedStatusCode
	}
	return 0
}

// explain turns the error of a request into one with its mend.
func (t Target) explain(err error) error {
	if refusal, ok := errors.AsType[*common.Error](err); ok {
		return t.explainRefusal(refusal)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return t.errUntrusted(untrusted)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return t.errName()
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errors.New("its reply is not Redfish; check the address, or use ipmi://")
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("its reply is larger than the limit of %d MiB; check the address, or use ipmi://", largestReply>>20)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH) {
		return errSilent
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errors.New("it refuses the connection; check the address, and that Redfish is on")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("it speaks plain HTTP, over which no password is sent; give its HTTPS port")
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err // the URL may be of the BMC's making
	}
	return err
}

func (t Target) explainRefusal(refusal *common.Error) error {
	switch refusal.HTTPReturnedStatusCode {
	case http.StatusUnauthorized:
		return t.errLogin()
	case http.StatusNotFound:
		return fmt.Errorf("it has no such resource; check the address, or leave out its path to be told the systems (%s)", t.bmc.Place)
	}
	var reasons []string
	for _, info := range refusal.ExtendedInfos {
		if info.Message != "" {
			reasons = append(reasons, info.Message)
		}
	}
	if reasons == nil {
		reasons = []string{refusal.Message}
	}
	err := fmt.Errorf("it answers %d: %s", refusal.HTTPReturnedStatusCode, strings.TrimSuffix(t.repeat(reasons...), "."))
	if refusal.HTTPReturnedStatusCode == http.StatusForbidden {
		err = fmt.Errorf("%w; give %s the role Operator", err, t.bmc.Username)
	}
	return err
}

// repeat makes a BMC's words fit for a message. An error page may quote the request.
func (t Target) repeat(words ...string) string {
	const most = 300
	header := base64.StdEncoding.EncodeToString([]byte(t.bmc.Username + ":" + *t.password))
	text := strings.NewReplacer(header, "***", *t.password, "***").Replace(strings.Join(words, ", "))
	if text = strings.Join(strings.Fields(text), " "); len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}
