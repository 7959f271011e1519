package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
)

// ErrNoServer means that no server answered on the socket.
var ErrNoServer = errors.New("no server is running")

// A Client calls the server that owns a state directory, or one at its admin listener.
type Client struct {
	state  string
	http   *http.Client
	remote *link
}

// IsRemote reports whether the client calls an admin listener.
func (c Client) IsRemote() bool {
	return c.remote != nil
}

// NewClient returns a client. It connects when it is used.
func NewClient(state string) Client {
	return Client{state: state, http: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return withSocket(state, func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) })
		},
	}}}
}

// Do makes the call.
func (c Call[In, Out]) Do(ctx context.Context, client Client, in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	if client.IsRemote() {
		if body, err = client.remote.post(ctx, string(c), body); err != nil {
			return out, err
		}
		return out, json.Unmarshal(body, &out)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://rackwake"+string(c), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	response, err := client.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case ctx.Err() != nil:
		return out, ctx.Err()
	case errors.Is(err, fs.ErrPermission):
		return out, fmt.Errorf("this user may not open %s; run the command as the user that runs `rackwake serve`", client.state)
	case err != nil:
		return out, fmt.Errorf("%w on the state directory %s; start `rackwake serve`, or name its site with --data-path", ErrNoServer, client.state)
	case response.StatusCode != http.StatusOK:
		return out, errors.New(strings.TrimSpace(string(body)))
	}
	return out, json.Unmarshal(body, &out)
}
