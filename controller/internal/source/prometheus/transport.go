package prometheus

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/waggle/waggle/controller/internal/network"
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/pkg/decision"
)

// maxReply is thousands of times what one number takes.
const maxReply = 1 << 20

// transport adds the credentials, bounds the reply, and names the failures that the client would blur.
type transport struct {
	*http.Transport
	user  *url.Userinfo
	token string
}

// refusal is an error that knows its reason.
type refusal decision.Cause

func (r refusal) Error() string { return r.Detail }

func connect(s address.Source, token string) (v1.API, *transport) {
	dialer := &net.Dialer{Timeout: connectTimeout}
	pool := &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: s.TLS.Clone(), MaxIdleConnsPerHost: queriesAtOnce + slowAtOnce}
	t := &transport{network.Divertible(pool), s.URL.User, token}
	base := url.URL{
		Scheme: strings.TrimPrefix(s.URL.Scheme, "prometheus+"), Host: s.URL.Host,
		Path: strings.TrimSuffix(strings.TrimRight(s.URL.Path, "/"), "/api/v1"),
	}
	client, _ := api.NewClient(api.Config{Address: base.String(), RoundTripper: t}) // the address has been parsed before
	return v1.NewAPI(client), t
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if password, _ := t.user.Password(); t.user != nil {
		r.SetBasicAuth(t.user.Username(), password)
	} else if t.token != "" {
		r.Header.Set("Authorization", "Bearer "+t.token)
	}
	reply, err := t.Transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	switch status := reply.StatusCode; {
	case err != nil:
		return nil, err
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, refusal(source.Gap(source.Denied, "Prometheus answered %d: check the password or the token", status))
	case status/100 == 3: // the credentials go only where they were meant for
		return nil, refusal(source.Gap(source.BadReply, "the answer is a redirect; name the address that it leads to"))
	case status == http.StatusNotFound:
		return nil, refusal(source.Gap(source.BadReply, "there is no Prometheus API at %s", r.URL.Path))
	case status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout:
		return nil, refusal(source.Gap(source.Unreachable, "Prometheus answered %d: it is starting or away, or the query took too long", status))
	case len(body) > maxReply:
		return nil, refusal(source.Gap(SeveralSeries, "the answer is over 1 MiB; put the query in sum() or max()"))
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}
