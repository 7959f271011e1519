package render

import (
	"regexp"
	"strings"
)

const masked = "[secret]"

// secretWord is in the name of a setting whose value is secret.
const secretWord = `(?:pass(?:word|wd|phrase)|requirepass|secret|token|credential|authorization|psk|(?:api|access|auth|private|shared|certificate|client|license)[_-]?key|[_-](?:pass|pw|pwd|key)\b|\b(?:auth|pass|key)\b)`

var (
	secretPath = regexp.MustCompile(`(?i)shadow|secret|token|passw|credential|keyfile|kubeconfig|netrc|pgpass|luks|auth\.json|[._-]keys?$|\.(?:psk|keytab|nmconnection)$`)
	secretText = regexp.MustCompile(`PRIVATE KEY|AGE-SECRET-KEY|OpenVPN Static key|kind"?: *["']?(?:Secret|EncryptionConfiguration)\b`)

	// secretSetting matches up to the value of NAME=, NAME:, --NAME, <NAME> or a line's first word.
	secretSetting = regexp.MustCompile(`(?i)` + secretWord + `[\w.-]*["']?\s*[:=]\s*|--[\w-]*` + secretWord + `[\w-]*\s+|^\s*\w*` + secretWord + `\s+|<\w*` + secretWord + `[\w-]*>\s*|\bBearer\s+`)
	curlLogin     = regexp.MustCompile(`\bcurl\b.*?\s(?:-[uU]\s*|--(?:proxy-)?user[\s=]+)`)
	// secretName and its value are a pair of keys, as in a container's environment.
	secretName = regexp.MustCompile(`(?i)\bname["']?\s*:\s*["']?[\w.-]*` + secretWord)
	namedValue = regexp.MustCompile(`\bvalue["']?\s*:\s*`)
	// blockScalar is a YAML value on the lines below, and opener starts one that runs to a quote or a word.
	blockScalar = regexp.MustCompile(`^(?:[!&]\S+\s+)*[|>][\d+-]*\s*(?:#.*)?$`)
	opener      = regexp.MustCompile(`^(?:("""|'{3}|["'])|<<[-~]?\s*["']?(\w+))`)
	// reference is a value that only says where a script finds one.
	reference = regexp.MustCompile(`^(?:"?\$\{\w+\}"?|"\$\w+")\s*$`)
	// secretValue is a crypt hash, a bootstrap token, a JWT, or what a URL has before its host.
	secretValue = regexp.MustCompile(`\$(?:[1567y]|2[abxy]|gy|apr1|argon2\w*)\$[\w$./=,+-]{8,}|grub\.pbkdf2\.\S+|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\beyJ[\w-]+\.[\w-]+\.[\w-]+|(://)[^/\s]+(@)`)
)

// mask blanks what looks like a secret. It blanks too much rather than too little:
// the rest of the line, and the lines that carry a value on.
func mask(text string) string {
	var out strings.Builder
	// Lines indented deeper than block belong to a value that was blanked.
	block, continued := -1, false
	// So do those up to closer.
	var closer, previous string
	for line := range strings.Lines(text) {
		body := strings.TrimRight(line, "\r\n")
		end, rest := line[len(body):], strings.TrimLeft(body, " \t")
		indent, blanked := len(body)-len(rest), false
		at := valueAt(body, previous)
		previous = body
		switch {
		case rest == "":
		case closer != "":
			if strings.Contains(rest, closer) {
				closer = closerOf(body, at)
			}
			body, blanked = body[:indent]+masked, true
		case continued || block >= 0 && (indent > block || indent == block && strings.HasPrefix(rest, "- ")):
			body, blanked, closer = body[:indent]+masked, true, closerOf(body, at)
		case at < 0 || reference.MatchString(body[at:]):
			block = -1
		case strings.Trim(body[at:], "|>+-[{( ") == "":
			block, blanked = indent, true
		default:
			if block = -1; blockScalar.MatchString(body[at:]) {
				block = indent
			}
			body, blanked, closer = body[:at]+masked, true, closerOf(body, at)
		}
		continued = blanked && strings.HasSuffix(rest, `\`)
		out.WriteString(secretValue.ReplaceAllString(body, "${1}"+masked+"${2}") + end)
	}
	return out.String()
}

// valueAt returns where a line's first secret value starts, or -1.
func valueAt(line, previous string) int {
	patterns := []*regexp.Regexp{secretSetting, curlLogin}
	if namedValue.MatchString(line) && (secretName.MatchString(line) || secretName.MatchString(previous)) {
		patterns = append(patterns, namedValue)
	}
	at := -1
	for _, p := range patterns {
		if found := p.FindStringIndex(line); found != nil && (at < 0 || found[1] < at) {
			at = found[1]
		}
	}
	return at
}

// closerOf returns what ends the value that starts there, if the line leaves it open.
func closerOf(line string, at int) string {
	if at < 0 {
		return ""
	}
	found := opener.FindStringSubmatch(line[at:])
	if found == nil || found[1] != "" && strings.Contains(line[at+len(found[0]):], found[1]) {
		return ""
	}
	return found[1] + found[2]
}
