package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/waggle/waggle/pkg/policy"
)

// Contest is a host that a service has asked for, and that the older service Keeper has.
type Contest struct{ Host, Keeper string }

// Routed says whether a service is behind the gateway.
func (s *Service) Routed() bool { return s.Policy != nil && s.Policy.HTTP != nil }

// Hosts gives the hosts that lead to a Routed service.
func (s *Service) Hosts() []string {
	if len(s.Contested) == 0 {
		return s.Policy.HTTP.Hosts
	}
	return slices.DeleteFunc(slices.Clone(s.Policy.HTTP.Hosts), func(host string) bool {
		return slices.ContainsFunc(s.Contested, func(c Contest) bool { return c.Host == host })
	})
}

// ContestProblems are label problems that leave the policy in force.
func (s *Service) ContestProblems() (problems []policy.Problem) {
	for _, c := range s.Contested {
		problems = append(problems, policy.Problem{
			Key: "autoscale.http.host", Value: c.Host,
			Fix: fmt.Sprintf("the older service %s has this host and path, and keeps them; change http.host or http.path on one of the two", c.Keeper),
		})
	}
	return problems
}

// markContested sets Contested on a snapshot that is not published yet.
func (s *Snapshot) markContested() {
	var claimants []*Service
	for _, service := range s.Services {
		if service.Routed() || len(service.Contested) > 0 {
			claimants = append(claimants, service)
		}
	}
	slices.SortFunc(claimants, func(a, b *Service) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), ByID(a, b)) })
	keepers := claims{}
	for _, service := range claimants {
		if lost := keepers.claim(service); !slices.Equal(lost, service.Contested) {
			next := *service
			next.Contested = lost
			s.Services[service.ID] = &next
		}
	}
}

type place struct{ host, path string }

// claims has the name of the service that keeps each place.
type claims map[place]string

func (c claims) claim(service *Service) (lost []Contest) {
	if !service.Routed() {
		return nil
	}
	for _, host := range service.Policy.HTTP.Hosts {
		at := place{host, service.Policy.HTTP.Path}
		if keeper, taken := c[at]; taken {
			lost = append(lost, Contest{host, keeper})
		} else {
			c[at] = service.Name
		}
	}
	return lost
}
