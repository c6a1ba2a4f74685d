package kerneltest

import (
	"archive/zip"
	"bytes"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

// Greeting is a module that only a Proxy serves. Its package has a constant Text, which is "hello".
const Greeting = "example.com/greeting"

// Proxy is a Go module proxy on loopback. It serves Greeting and the user's module cache.
type Proxy struct {
	URL string

	mu       sync.Mutex
	requests []string
}

// NewProxy starts a Proxy that lasts as long as the test.
func NewProxy(t *testing.T) *Proxy {
	t.Helper()
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	modules := http.NewServeMux()
	modules.Handle("/", http.FileServer(http.Dir(filepath.Join(strings.TrimSpace(string(cache)), "cache", "download"))))
	modules.Handle("/"+Greeting+"/", http.FileServerFS(greetingFiles(t)))
	p := &Proxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.URL.Path)
		p.mu.Unlock()
		modules.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Env returns the settings that send the go command to this proxy and nowhere else.
func (p *Proxy) Env() []string { return []string{"GOPROXY=" + p.URL, "GOSUMDB=off"} }

// Requests returns the paths asked for since the last call.
func (p *Proxy) Requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

func greetingFiles(t *testing.T) fstest.MapFS {
	t.Helper()
	mod := &fstest.MapFile{Data: []byte("module " + Greeting + "\n\ngo 1.21\n")}
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, content := range map[string]string{"go.mod": string(mod.Data), "text.go": "package greeting\n\nconst Text = \"hello\"\n"} {
		file, err := writer.Create(Greeting + "@v1.0.0/" + name)
		if err == nil {
			_, err = file.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return fstest.MapFS{
		Greeting + "/@v/list":        {Data: []byte("v1.0.0\n")},
		Greeting + "/@v/v1.0.0.info": {Data: []byte(`{"Version":"v1.0.0"}`)},
		Greeting + "/@v/v1.0.0.mod":  mod,
		Greeting + "/@v/v1.0.0.zip":  {Data: archive.Bytes()},
	}
}
