package keyring

import (
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A Scope is what a ticket is good for.
type Scope string

// JoinScope is that of a ticket which can claim a generation.
const JoinScope Scope = "join"

// A Ticket says that the server gave a config to one generation of a machine.
type Ticket struct {
	Cluster    string    `json:"cluster"`
	Record     string    `json:"record"`
	Role       string    `json:"role"`
	Generation string    `json:"generation"`
	Scope      Scope     `json:"scope"`
	Expires    time.Time `json:"-"`
}

type ticketClaims struct {
	Ticket
	jwt.RegisteredClaims
}

// Sign returns t as a JWT. Only this server reads tickets, so an HMAC will do, at a
// small part of a signature's cost.
func (k *Keyring) Sign(t Ticket) (string, error) {
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, ticketClaims{t, jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(t.Expires)}})
	token.Header["kid"] = k.ticketKeyID
	return token.SignedString(k.ticketKey)
}

// Verify returns the ticket that Sign made, expired or not: what expiry means is
// for the caller to say.
func (k *Keyring) Verify(signed string) (Ticket, error) {
	var claims ticketClaims
	_, err := jwt.ParseWithClaims(signed, &claims, func(token *jwt.Token) (any, error) {
		if token.Header["kid"] != k.ticketKeyID {
			return nil, errors.New("unknown key id")
		}
		return k.ticketKey, nil
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
	if err != nil {
		return Ticket{}, err
	}
	if claims.ExpiresAt != nil {
		claims.Expires = claims.ExpiresAt.Time
	}
	return claims.Ticket, nil
}
