package prometheus

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/tidwall/gjson"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/controller/internal/source/web"
	"github.com/waggle/waggle/pkg/decision"
)

// transport names the failures that the client would blur.
type transport struct{ *web.Client }

// refusal is an error that knows its reason.
type refusal decision.Cause

func (r refusal) Error() string { return r.Detail }

// partialKey is that of a *bool in a request's context. It is set if VictoriaMetrics marks its answer
// as partial, in a field that the client drops.
type partialKey struct{}

func connect(s address.Source, headers http.Header) (v1.API, transport) {
	t := transport{web.NewClient(s, headers, queriesAtOnce+slowAtOnce)}
	base := url.URL{
		Scheme: strings.TrimPrefix(s.URL.Scheme, "prometheus+"), Host: s.URL.Host,
		Path: strings.TrimSuffix(strings.TrimRight(s.URL.Path, "/"), "/api/v1"),
	}
	client, _ := api.NewClient(api.Config{Address: base.String(), RoundTripper: t}) // the address has been parsed before
	return v1.NewAPI(client), t
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, body, err := t.Fetch(r)
	if errors.Is(err, web.ErrTooLarge) {
		return nil, refusal(source.Gap(SeveralSeries, "%v; put the query in sum() or max()", err))
	} else if err != nil {
		return nil, err
	}
	switch status := reply.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, refusal(source.Gap(source.Denied, "Prometheus answered %d: check the password or the token; Mimir also needs header=X-Scope-OrgID:TENANT", status))
	case status/100 == 3:
		return nil, refusal(source.Gap(source.BadReply, "the answer is a redirect; name the address that it leads to"))
	case status == http.StatusNotFound:
		return nil, refusal(source.Gap(source.BadReply, "there is no Prometheus API at %s", r.URL.Path))
	case status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout:
		return nil, refusal(source.Gap(source.Unreachable, "Prometheus answered %d: it is starting or away, or the query took too long", status))
	}
	if partial, wanted := r.Context().Value(partialKey{}).(*bool); wanted {
		*partial = gjson.GetBytes(body, "isPartial").Bool()
	}
	return reply, nil
}
