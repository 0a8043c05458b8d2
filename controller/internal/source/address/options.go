package address

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// readOptions moves the URL's query into the Source.
func (s *Source) readOptions(known []string, readFile func(string) (string, error)) error {
	options, files := map[string]string{}, map[string]string{}
	for pair := range strings.SplitSeq(s.URL.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.ToLower(name)
		switch {
		case pair == "":
			continue
		case !slices.Contains(known, name) && strings.Contains(s.URL.RawQuery, "@") && s.URL.User == nil:
			return errMalformed
		case !slices.Contains(known, name):
			return fmt.Errorf("it has an unknown option; there are %s", strings.Join(known, ", "))
		case value == "":
			return fmt.Errorf("%s= is empty", name)
		case options[name] != "":
			return fmt.Errorf("%s= is given twice", name)
		}
		// A URL may stand there as it is, with escapes of its own, or be escaped whole.
		var err error
		if !strings.Contains(value, "://") {
			value, err = url.PathUnescape(value)
			if err != nil {
				return errMalformed
			}
		}
		options[name] = value
		if !slices.Contains([]string{"management", "prefix", "token"}, name) {
			files[name], err = readFile(value)
			if err != nil {
				return fmt.Errorf("read the file of %s=: %w", name, err)
			}
		}
	}
	s.URL.RawQuery, s.URL.ForceQuery, s.Prefix = "", false, options["prefix"]

	if text, given := files["password_file"]; given {
		if _, both := s.URL.User.Password(); both {
			return errors.New("it has a password and a password_file=; keep one")
		}
		if s.Kind == RabbitMQ && s.URL.User.Username() == "" {
			return errors.New("password_file= needs a user, as in amqp://USER@HOST")
		}
		text = strings.TrimSpace(text)
		if text == "" {
			return errors.New("the file of password_file= is empty")
		}
		s.URL.User = url.UserPassword(s.URL.User.Username(), text)
	}
	return errors.Join(s.checkPath(), s.readManagement(options["management"]), s.readTLS(files), s.readToken(options, files))
}

func (s *Source) readToken(options, files map[string]string) error {
	s.Token = strings.TrimSpace(options["token"] + files["token_file"])
	switch given := options["token"] + options["token_file"]; {
	case given == "":
		return nil
	case s.URL.User != nil || (options["token"] != "" && options["token_file"] != ""):
		return errors.New("it has more than one of a user, token= and token_file=; keep one")
	case s.Token == "" || strings.ContainsFunc(s.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("its token must be one word of printable ASCII, without the Bearer before it")
	}
	return nil
}

func (s *Source) checkPath() error {
	if s.Kind == Redis && !regexp.MustCompile(`^/?\d{0,5}/?$`).MatchString(s.URL.Path) {
		return errors.New("the path of a Redis URL is the number of its database, such as /0")
	}
	return nil
}

func (s *Source) readManagement(text string) (err error) {
	if text == "" {
		return nil
	}
	if lower := strings.ToLower(text); !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://") {
		return errors.New("management= takes an http or https URL, such as http://rabbitmq:15672")
	}
	s.Management, err = parseURL(text)
	if err != nil {
		return fmt.Errorf("management= is %w", err)
	}
	if strings.Contains(text, "?") {
		return errors.New("management= holds a ?; join options with &, and write %3F for a ? in a password")
	}
	if s.Management.User == nil {
		s.Management.User = s.URL.User
	}
	return nil
}

func (s *Source) readTLS(files map[string]string) error {
	s.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	ca, hasCA := files["ca"]
	cert, hasCert := files["cert"]
	key, hasKey := files["key"]
	secure := slices.Contains([]string{"amqps", "rediss", "prometheus+https"}, s.URL.Scheme) || (s.Management != nil && s.Management.Scheme == "https")
	if (hasCA || hasCert || hasKey) && !secure {
		return errors.New("ca=, cert= and key= need a scheme with TLS: amqps, rediss, https or prometheus+https")
	}
	if hasCA {
		s.TLS.RootCAs = x509.NewCertPool()
		if !s.TLS.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return errors.New("the file of ca= holds no PEM certificate")
		}
	}
	if hasCert || hasKey {
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err != nil {
			return fmt.Errorf("cert= and key= must name a PEM certificate and its key: %w", err)
		}
		s.TLS.Certificates = []tls.Certificate{pair}
	}
	return nil
}
