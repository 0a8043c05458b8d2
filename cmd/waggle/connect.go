package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/waggle/waggle/pkg/api"
)

const apiPort = "7070"

// connectionFlags belongs to every command that calls a controller.
type connectionFlags struct {
	URL string `placeholder:"URL" help:"Any controller, as host:port or a URL. The default is the local one."`
	tokenFlags
}

func (f connectionFlags) client(ctx context.Context) (*api.Client, error) {
	address, token, err := f.target(ctx)
	if err != nil {
		return nil, err
	}
	// A redirect would turn a POST into a GET, and could take the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &api.Client{URL: address, Token: token, HTTP: &http.Client{CheckRedirect: stay}}, nil
}

func (f connectionFlags) target(ctx context.Context) (address, token string, err error) {
	typed := strings.TrimSpace(f.URL)
	if typed == "" {
		address, err = localURL()
		if err != nil {
			return "", "", err
		}
		token, err = f.inForce(ctx)
		if errors.Is(err, errNoSwarmToken) {
			err = fmt.Errorf("%w. Outside a controller's container, set WAGGLE_URL and WAGGLE_TOKEN", err)
		}
		return address, token, err
	}
	address, err = parseURL(typed)
	if err != nil {
		return "", "", err
	}
	// The Swarm's own token goes to no address but the local controller's.
	token, err = f.given()
	if err == nil && token == "" {
		err = errors.New("--url (WAGGLE_URL) needs a token: set WAGGLE_TOKEN to what `waggle token` prints on a manager")
	}
	return address, token, err
}

// explainClosedPort is for the first call from outside a container: the stack publishes no port.
func explainClosedPort(err error) error {
	if call, ok := errors.AsType[*url.Error](err); ok && strings.Contains(call.URL, "/api/v1/") && errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("%w. Run this in a controller's container, or publish its port, as examples/publish.yml does", err)
	}
	return err
}

func localURL() (string, error) {
	_, port, err := net.SplitHostPort(cmp.Or(os.Getenv("WAGGLE_LISTEN"), ":"+apiPort))
	if err != nil {
		return "", fmt.Errorf("read WAGGLE_LISTEN: %w", err)
	}
	return "http://127.0.0.1:" + port, nil
}

// parseURL reads host, host:port or a whole URL. Its error does not repeat the text, which may hold a password.
func parseURL(typed string) (string, error) {
	bare := !strings.Contains(typed, "://")
	if bare {
		typed = "http://" + typed
	}
	u, err := url.Parse(typed)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(typed, "?#") {
		return "", errors.New("--url (WAGGLE_URL) takes host:port, or an http or https URL with no user or query")
	}
	if bare && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), apiPort)
	}
	return u.String(), nil
}

// callFlags belongs to every command that calls a controller and prints the answer.
type callFlags struct {
	outputFlags
	connectionFlags
}

// ask makes one call and prints its answer.
func ask[T any](ctx context.Context, c console, f callFlags, call func(*api.Client) (T, error), forPeople func(*page, T)) error {
	client, err := f.client(ctx)
	if err != nil {
		return err
	}
	answer, err := call(client)
	if err != nil {
		return err
	}
	return show(c.out, f.outputFlags, answer, forPeople)
}
