package address

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

func (k Kind) allOptions() []string {
	return append([]string{"password_file", "ca", "cert", "key"}, k.Options...)
}

// configure moves the URL's query into the Source.
func (s *Source) configure(readFile func(string) (string, error)) error {
	known, options := s.Kind.allOptions(), Options{}
	var kept []string
	for pair := range strings.SplitSeq(s.URL.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.ToLower(name)
		_, repeated := options[name]
		switch {
		case pair == "":
			continue
		case !slices.Contains(known, name) && strings.Contains(s.URL.RawQuery, "@") && s.URL.User == nil && (!s.Kind.KeepsQuery || s.URL.Path == ""):
			return errMalformed
		case !slices.Contains(known, name) && s.Kind.KeepsQuery:
			kept = append(kept, pair)
			continue
		case !slices.Contains(known, name):
			return fmt.Errorf("it has an unknown option; there are %s", strings.Join(known, ", "))
		case value == "":
			return fmt.Errorf("%s= is empty", name)
		case repeated && name != Header:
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
		if strings.HasSuffix(name, "_file") || !slices.Contains(s.Kind.Options, name) {
			value, err = readFile(value)
			if err != nil {
				return fmt.Errorf("read the file of %s=: %w", name, err)
			}
		}
		if repeated {
			value = options[name] + "\n" + value
		}
		options[name] = value
	}
	s.URL.RawQuery, s.URL.ForceQuery = strings.Join(kept, "&"), false

	if text, given := options["password_file"]; given {
		if _, both := s.URL.User.Password(); both {
			return errors.New("it has a password and a password_file=; keep one")
		}
		text = strings.TrimSpace(text)
		if text == "" {
			return errors.New("the file of password_file= is empty")
		}
		s.URL.User = url.UserPassword(s.URL.User.Username(), text)
	}
	if s.Kind.Configure == nil {
		s.Options = options
		return s.readTLS(options)
	}
	settings, err := s.Kind.Configure(s, options)
	s.Settings = settings
	return errors.Join(err, s.readTLS(options))
}

func (s *Source) readTLS(files Options) error {
	s.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	ca, hasCA := files["ca"]
	cert, hasCert := files["cert"]
	key, hasKey := files["key"]
	if (hasCA || hasCert || hasKey) && !s.UsesTLS {
		return fmt.Errorf("ca=, cert= and key= need a scheme with TLS, such as %s", cmp.Or(strings.Join(s.Kind.TLSSchemes, " or "), "any with an sslmode other than disable"))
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
