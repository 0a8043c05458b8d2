package kogia

import (
	"net/netip"
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"
)

const secretName = sourceName + "_password"

// source gives the entry for WAGGLE_SOURCES. A secret's file takes the password's
// place, since what a command prints ends up in logs and pasted into tickets.
func (m *importer) source(block *yaml.Node) string {
	connection, ok := m.mapping(block, "connection", "amqp", "docker")
	if !ok {
		return ""
	}
	if docker := connection["docker"]; docker != nil {
		m.note(docker, "connection.docker is not used: Waggle runs on the managers, with their sockets")
	}
	at := connection["amqp"]
	if at == nil {
		m.refuse(block, "connection.amqp is missing; it is the broker's URL")
		return ""
	}
	text := strings.TrimSpace(at.Value)
	broker, err := url.Parse(text)
	// A password with / ? or # would be taken for the host and what follows it.
	if err != nil || (broker.Scheme != "amqp" && broker.Scheme != "amqps") || broker.Hostname() == "" ||
		strings.Contains(text, "#") || strings.Contains(broker.EscapedPath()+broker.RawQuery, "@") {
		m.refuse(at, "connection.amqp must be a URL such as amqp://user:password@host/vhost, with any / ? # %% or space in the password escaped")
		return ""
	}
	if broker.RawQuery != "" {
		m.note(at, "the URL's options are left out; Waggle has its own, such as ca= and management=")
	}
	if ip, _ := netip.ParseAddr(broker.Hostname()); ip.IsLoopback() || strings.EqualFold(broker.Hostname(), "localhost") {
		m.note(at, "in Waggle's container %s is the container itself; write a host that every manager can reach", broker.Hostname())
	}
	broker.RawQuery, broker.ForceQuery = "", false
	if password, _ := broker.User.Password(); password != "" {
		broker.User, broker.RawQuery = url.User(broker.User.Username()), "password_file=/run/secrets/"+secretName
		m.note(at, "the password is not printed; put it, without its URL escapes, in a Swarm secret %s, and give that to the service waggle", secretName)
	}
	return sourceName + "=" + broker.String()
}
