package rabbitmq

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
	"github.com/waggle/waggle/pkg/decision"
)

const (
	pageSize  = 500 // the most that the API allows
	maxListed = 10_000
	maxBody   = 4 << 20
)

// management is a client of the management API, for one vhost.
type management struct {
	client *http.Client
	// bases have no user or password. The first is in use, and goes to the end when it fails.
	bases          []string
	vhost          string
	user, password string
}

func newManagement(s address.Source, at *url.URL, hosts []string) *management {
	uri := login(s)
	m := &management{vhost: uri.Vhost, user: uri.Username, password: uri.Password}
	if at.User != nil {
		m.user = at.User.Username()
		m.password, _ = at.User.Password()
	}
	for _, host := range hosts {
		m.bases = append(m.bases, at.Scheme+"://"+host+strings.TrimSuffix(strings.TrimRight(at.EscapedPath(), "/"), "/api")+"/api")
	}
	m.client = &http.Client{
		Transport: &http.Transport{TLSClientConfig: s.TLS.Clone(), DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext},
		// The password goes only where it was meant for.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return m
}

// keepsRates says whether the broker measures rates. If it does, a queue without any has had no traffic.
func (m *management) keepsRates(ctx context.Context) (bool, decision.Cause) {
	var overview struct {
		RatesMode string `json:"rates_mode"`
	}
	fault := m.get(ctx, "/overview", url.Values{"columns": {"rates_mode"}}, &overview)
	return overview.RatesMode != "" && overview.RatesMode != "none", fault
}

// list adds the queues whose names match a regular expression. The API ignores the case of letters.
func (m *management) list(ctx context.Context, filter string, into map[string]*figures) decision.Cause {
	query := url.Values{"name": {filter}, "use_regex": {"true"}, "page_size": {strconv.Itoa(pageSize)}, "columns": {columns}}
	for number := 1; ; number++ {
		var page struct {
			Items []figures `json:"items"`
			Pages *int      `json:"page_count"`
		}
		query.Set("page", strconv.Itoa(number))
		if fault := m.get(ctx, "/queues/"+url.PathEscape(m.vhost), query, &page); fault.Reason != "" {
			return fault
		}
		if page.Pages == nil {
			return source.Gap(source.BadReply, "%s did not answer with a page of queues", m.bases[0])
		}
		for i := range page.Items {
			into[page.Items[i].Name] = &page.Items[i]
		}
		if *page.Pages > maxListed/pageSize || len(into) > maxListed {
			return source.Gap(source.Unsupported, "the services' names match more than %d queues, which is the limit for one source", maxListed)
		}
		if number >= *page.Pages {
			return decision.Cause{}
		}
	}
}

// get tries each node that is out of reach once.
func (m *management) get(ctx context.Context, path string, query url.Values, into any) (fault decision.Cause) {
	for range m.bases {
		fault = m.getFromFirst(ctx, path, query, into)
		if fault.Reason != source.Unreachable {
			break
		}
		m.bases = append(m.bases[1:], m.bases[0])
		if ctx.Err() != nil {
			break
		}
	}
	return fault
}

// getFromFirst repeats nothing of a reply in its fault, since a proxy's error page may quote the request.
func (m *management) getFromFirst(ctx context.Context, path string, query url.Values, into any) decision.Cause {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.bases[0]+path+"?"+query.Encode(), nil)
	if err != nil {
		return m.unreachable(err)
	}
	request.SetBasicAuth(m.user, m.password)
	reply, err := m.client.Do(request)
	if err != nil {
		return m.unreachable(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxBody))
	switch status := reply.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return source.Gap(source.Denied, "%s answered %d: check the password, and that the user has the monitoring tag and access to vhost %s", m.bases[0], status, m.vhost)
	case status == http.StatusNotFound:
		return source.Gap(source.NoQueue, "%s answered 404: it is not RabbitMQ's management API, or has no vhost %s", m.bases[0], m.vhost)
	case status >= http.StatusInternalServerError:
		return source.Gap(source.Unreachable, "%s answered %d", m.bases[0], status)
	case status != http.StatusOK:
		return source.Gap(source.BadReply, "%s answered %d", m.bases[0], status)
	case err != nil:
		return m.unreachable(err)
	case json.Unmarshal(body, into) != nil:
		return source.Gap(source.BadReply, "%s did not answer as RabbitMQ's management API does", m.bases[0])
	}
	return decision.Cause{}
}

func (m *management) unreachable(err error) decision.Cause {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL can hold hundreds of names
	}
	return source.Gap(source.Unreachable, "no answer from %s: %v", m.bases[0], err)
}
