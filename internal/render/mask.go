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

	// secretSetting matches up to the value of NAME=, NAME:, --NAME or a line's first word.
	secretSetting = regexp.MustCompile(`(?i)` + secretWord + `[\w.-]*["']?\s*[:=]\s*|--[\w-]*` + secretWord + `[\w-]*\s+|^\s*\w*` + secretWord + `\s+|\bBearer\s+|\bcurl\b.*\s(?:-u|--user)\s+`)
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
	for line := range strings.Lines(text) {
		body := strings.TrimRight(line, "\r\n")
		end, rest := line[len(body):], strings.TrimLeft(body, " \t")
		indent, blanked := len(body)-len(rest), false
		switch at := secretSetting.FindStringIndex(body); {
		case rest == "":
		case continued || block >= 0 && (indent > block || indent == block && strings.HasPrefix(rest, "- ")):
			body, blanked = body[:indent]+masked, true
		case at == nil || reference.MatchString(body[at[1]:]):
			block = -1
		default:
			if block, blanked = -1, true; strings.Trim(body[at[1]:], "|>+-[{ ") == "" {
				block = indent
			} else {
				body = body[:at[1]] + masked
			}
		}
		continued = blanked && strings.HasSuffix(rest, `\`)
		out.WriteString(secretValue.ReplaceAllString(body, "${1}"+masked+"${2}") + end)
	}
	return out.String()
}
