// Package network lets a whole controller run without sockets, as the simulation
// needs. The stand-in travels in the context that the controller runs under, so
// that no part has to pass it on. Without one, everything here is the real network.
package network

import (
	"context"
	"net"
	"net/http"
)

// StandIn takes the place of the machine's network, for plain HTTP.
type StandIn interface {
	http.RoundTripper
	Listen(address string) (net.Listener, error)
}

type key struct{}

// With gives a context whose requests and listeners go to the stand-in.
func With(ctx context.Context, standIn StandIn) context.Context {
	return context.WithValue(ctx, key{}, standIn)
}

// Listen listens on a TCP address.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if standIn, found := ctx.Value(key{}).(StandIn); found {
		return standIn.Listen(address)
	}
	return net.Listen("tcp", address)
}

// Divertible makes a new transport heed the stand-in of a request's context, and returns it.
func Divertible(transport *http.Transport) *http.Transport {
	transport.RegisterProtocol("http", diversion{})
	return transport
}

type diversion struct{}

func (diversion) RoundTrip(r *http.Request) (*http.Response, error) {
	if standIn, found := r.Context().Value(key{}).(StandIn); found {
		return standIn.RoundTrip(r)
	}
	return nil, http.ErrSkipAltProtocol
}
