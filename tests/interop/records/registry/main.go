// Serves franz-go's srfake on a free loopback port, and prints its URL.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	auth := flag.String("auth", "", "the Authorization header that reads must carry")
	identity := flag.String("identity", "", "serve TLS with NAME.pem and NAME.key")
	clients := flag.String("clients", "", "the authority that signs the clients' certificates")
	flag.Parse()

	registry := srfake.NewRegistry().Handler()
	guarded := func(reply http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet && request.Header.Get("Authorization") != *auth {
			http.Error(reply, `{"error_code":401,"message":"Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(reply, request)
	}

	listener, scheme := must(net.Listen("tcp", "127.0.0.1:0")), "http"
	if *identity != "" {
		authorities := x509.NewCertPool()
		authorities.AppendCertsFromPEM(must(os.ReadFile(*clients)))
		listener, scheme = tls.NewListener(listener, &tls.Config{
			Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(*identity+".pem", *identity+".key"))},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    authorities,
		}), "https"
	}
	fmt.Printf("%s://%s\n", scheme, listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(guarded)))
}
