package jsonurl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/query"
	"github.com/waggle/waggle/controller/internal/source/web"
	"github.com/waggle/waggle/pkg/decision"
)

// document is valid JSON, unless it has a fault.
type document struct {
	body  []byte
	fault decision.Cause
}

func faulty(reason decision.Reason, format string, args ...any) document {
	return document{fault: source.Gap(reason, format, args...)}
}

// get repeats nothing of a reply in its fault, since an error page may quote the request.
func (s *site) get(ctx context.Context, host string) document {
	at := s.url
	at.Host = host
	request := (&http.Request{Method: http.MethodGet, URL: &at, Host: s.url.Host, Header: http.Header{"Accept": {"application/json"}}}).WithContext(ctx)
	reply, body, err := s.client.Fetch(request) //nolint:bodyclose // Fetch has read and closed it
	switch {
	case errors.Is(err, web.ErrTooLarge):
		return faulty(source.TooLarge, "%v", err)
	case errors.Is(err, context.DeadlineExceeded):
		return faulty(source.Unreachable, "%s did not answer in time", host)
	case err != nil:
		return faulty(source.Unreachable, "no answer from %s: %.200v", host, err)
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	switch status := reply.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return faulty(source.Denied, "%s answered %d: check the password, the token or the headers", host, status)
	case status/100 == 3:
		return faulty(source.BadReply, "the answer is a redirect; name the address that it leads to")
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return faulty(source.Unreachable, "%s answered %d", host, status)
	case status != http.StatusOK:
		return faulty(source.BadReply, "%s answered %d", host, status)
	case !json.Valid(body):
		return faulty(source.BadReply, "the answer from %s is not JSON", host)
	default:
		return document{body: body}
	}
}

func (d document) number(path string) query.Number {
	if d.fault.Reason != "" || path == "" {
		return query.Number{Gap: d.fault}
	}
	switch found := gjson.GetBytes(d.body, path); {
	case !found.Exists():
		return query.Unknown(source.NoPath, "the document has nothing at %.200s", path)
	case found.Type == gjson.Null:
		return query.Unknown(source.NullResult, "the document has null at %.200s", path)
	case found.IsArray():
		return query.Unknown(source.NotANumber, "the document has a list at %.200s; add .# for its length", path)
	default:
		return query.Parse(found.String(), "the value at "+path[:min(len(path), 200)])
	}
}
