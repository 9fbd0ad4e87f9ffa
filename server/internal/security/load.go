package security

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// Files says where a policy's parts lie. Secrets are never arguments, which
// other users can see.
type Files struct {
	Cert, Key string
	CA        string // signs the servers that are called
	ClientCA  string // signs the callers that are let in
	Token     string
}

// Load reads the files, and the token from the environment if it has no file.
func (f Files) Load() (*Policy, error) {
	token, err := loadToken(f.Token)
	if err != nil {
		return nil, err
	}
	p := &Policy{Token: token}
	if f.Cert+f.Key+f.CA+f.ClientCA == "" {
		return p, nil
	}
	p.Client = &tls.Config{MinVersion: tls.VersionTLS12}
	p.Client.RootCAs, err = loadPool(cmp.Or(f.CA, f.ClientCA))
	if err != nil {
		return nil, err
	}
	if f.Cert+f.Key == "" {
		return p, nil
	}
	if f.Cert == "" || f.Key == "" {
		return nil, errors.New("--tls-cert and --tls-key go together; give both")
	}
	pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot load --tls-cert and --tls-key: %w", err)
	}
	p.Client.Certificates = []tls.Certificate{pair}
	p.Server = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: p.Client.Certificates}
	if f.ClientCA != "" {
		p.Server.ClientAuth = tls.RequireAndVerifyClientCert
		p.Server.ClientCAs, err = loadPool(f.ClientCA)
	}
	return p, err
}

// loadPool returns nil, which means the system's roots, for no path.
func loadPool(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate authority: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return pool, nil
}

func loadToken(file string) (string, error) {
	secret, source, err := readSecret(file, "DREY_TOKEN")
	if source == "" || err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(secret), "\uFEFF"))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s holds no token: that is one word of printable ASCII, and 'openssl rand -hex 32' makes one", source)
	}
	return token, nil
}

const maxSecretBytes = 4096

// readSecret reads a secret from file, or else from the path in variable_FILE, or
// else from variable itself. It returns which of them it used, or "" for none.
func readSecret(file, variable string) (secret []byte, source string, err error) {
	if file == "" {
		path, hasPath := os.LookupEnv(variable + "_FILE")
		text, hasText := os.LookupEnv(variable)
		switch {
		case hasPath && hasText:
			return nil, "", fmt.Errorf("%s and %[1]s_FILE are both set; unset one", variable)
		case hasText:
			return []byte(text), variable, nil
		case !hasPath:
			return nil, "", nil
		case path == "":
			return nil, "", fmt.Errorf("%s_FILE is set but empty", variable)
		}
		file = path
	}
	opened, err := os.Open(file)
	if err != nil {
		return nil, "", fmt.Errorf("cannot read a secret: %w", err)
	}
	defer opened.Close()
	secret, err = io.ReadAll(io.LimitReader(opened, maxSecretBytes+1))
	if len(secret) > maxSecretBytes {
		err = fmt.Errorf("%s has over %d bytes, which is too many for a secret", file, maxSecretBytes)
	}
	return secret, file, err
}
