package policy

import (
	"slices"
	"strings"
)

// A family is a group of labels that can come several times under names of the
// user's choice, as prom.<name>.query does.
const (
	anyMember     = "<name>"
	maxMembers    = 16
	maxMemberName = 40
	memberRule    = "NAME is yours to choose, in up to 40 letters, digits, - and _"
)

// memberOf is the middle of a name in three parts, if that can name a member.
func memberOf(name string) string {
	parts := strings.Split(name, ".")
	if len(parts) != 3 || len(parts[1]) > maxMemberName || strings.Trim(parts[1], "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return ""
	}
	return parts[1]
}

// members lists the names in use in a family, such as "prom.", in order.
func (p *parser) members(family string) []string {
	var found []string
	for _, labels := range []layer{p.own, p.defaults} {
		for name := range labels {
			if strings.HasPrefix(name, family) {
				found = append(found, memberOf(name))
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// checkMembers refuses a family that has grown too large.
func (p *parser) checkMembers(family string) {
	if len(p.members(family)) <= maxMembers {
		return
	}
	for _, name := range slices.Concat(p.own.names(), p.defaults.names()) {
		if strings.HasPrefix(name, family) {
			p.report(p.inForce(name), "a service can have up to %d names under %s", maxMembers, family)
			return
		}
	}
}

// rows is the table of signals, with a row for each member of a family.
func (p *parser) rows() []signalRow {
	var rows []signalRow
	for _, row := range signals() {
		family, many := strings.CutSuffix(row.Name, anyMember)
		if !many {
			rows = append(rows, row)
			continue
		}
		members := p.members(family)
		for _, member := range members[:min(len(members), maxMembers)] {
			row.Name = family + member
			rows = append(rows, row)
		}
	}
	return rows
}
