package address_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/waggle/waggle/controller/internal/source/catalog"
)

func TestAPrivateCAAndAClientCertificateOpenAServerThatNeedsBoth(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	secrets := files{
		"/cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"/key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	for options, opens := range map[string]bool{"ca=/cert&cert=/cert&key=/key": true, "ca=/cert": false, "cert=/cert&key=/key": false} {
		sources, err := catalog.Kinds().Parse("a=amqp://mq?management="+server.URL+"&"+options, secrets.read)
		if err != nil {
			t.Fatal(err)
		}
		client := http.Client{Transport: &http.Transport{TLSClientConfig: sources[0].TLS}}
		reply, err := client.Get(management(sources[0]).String())
		if err == nil {
			_ = reply.Body.Close()
		}
		if (err == nil) != opens {
			t.Errorf("%s: got %v", options, err)
		}
	}
}
