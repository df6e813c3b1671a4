// Package odpstest stands in for MaxCompute on loopback: the Tunnel's block uploads and downloads,
// the table and partition calls of the API, and a few DDL statements.
//
// It checks every signature and checksum, and shares no code with the connector. Its own tests hold
// it to the official Python client.
package odpstest

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Project is what a client needs to reach a project.
type Project struct {
	Endpoint, TunnelEndpoint, Name, AccessID, AccessKey string
	// Fake is nil for the live service.
	Fake *Server
}

// LiveOrStart returns the project that the HAUL_TEST_ODPS variables name, or else a new server's.
func LiveOrStart(t testing.TB) Project {
	t.Helper()
	get := func(name string) string { return os.Getenv("HAUL_TEST_ODPS_" + name) }
	p := Project{get("ENDPOINT"), get("TUNNEL"), get("PROJECT"), get("ACCESS_ID"), get("ACCESS_KEY"), nil}
	switch {
	case p == Project{}:
		return Start(t).Project
	case p.Endpoint == "" || p.Name == "" || p.AccessID == "" || p.AccessKey == "":
		t.Fatal("the live service needs HAUL_TEST_ODPS_ENDPOINT, _PROJECT, _ACCESS_ID and _ACCESS_KEY")
	}
	return p
}

// Server holds one project in memory.
type Server struct {
	Project
	listener *httptest.Server

	mu        sync.Mutex
	tables    map[string]*table
	downloads []*download
	uploads   []*upload
	instances []instance
	faults    map[Call][]Fault
	calls     map[Call]int
}

// Start runs a server with these statements done, until the test ends.
func Start(t testing.TB, statements ...string) *Server {
	s := NewServer(statements...)
	t.Cleanup(s.Close)
	return s
}

// NewServer is [Start] for an example, which must close the server.
func NewServer(statements ...string) *Server {
	s := &Server{tables: map[string]*table{}, faults: map[Call][]Fault{}, calls: map[Call]int{}}
	s.Exec(statements...)
	s.listener = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	address := "http://" + s.listener.Listener.Addr().String()
	s.Project = Project{address + "/api", address, "shop", "test-access-id", "test-access-key", s}
	s.listener.Start()
	return s
}

// Close ends the calls that are under way, and stops the server.
func (s *Server) Close() {
	s.listener.CloseClientConnections()
	s.listener.Close()
}

// refusal is an error as the service reports it.
type refusal struct {
	XMLName       xml.Name `xml:"Error" json:"-"`
	status        int
	Code, Message string
}

func (r *refusal) Error() string { return r.Code + ": " + r.Message }

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *refusal) send(w http.ResponseWriter, req *http.Request) {
	w.WriteHeader(r.status)
	if strings.HasPrefix(req.URL.Path, "/api/") {
		_ = xml.NewEncoder(w).Encode(r) // a client that has gone is its own test's business
	} else {
		_ = json.NewEncoder(w).Encode(r)
	}
}

// request is a call with its path taken apart.
type request struct {
	*http.Request
	header http.Header // of the reply
	name   string      // of the table or instance
}

func (r request) param(name string) string { return r.URL.Query().Get(name) }

type handler func(request) (body []byte, refused *refusal)

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("x-odps-request-id", "request-1")
	resource, isAPI := strings.CutPrefix(r.URL.Path, "/api")
	if refused := s.authenticate(r, resource); refused != nil {
		refused.send(w, r)
		return
	}
	rest, ours := strings.CutPrefix(resource, "/projects/"+s.Name+"/")
	if !ours {
		refuse(http.StatusNotFound, "NoSuchObject", "Project not found - %s", resource).send(w, r)
		return
	}
	collection, name, _ := strings.Cut(rest, "/")
	if collection == "schemas" {
		collection, name = "tables", strings.Replace(name, "/tables/", ".", 1)
	}
	if schema := r.URL.Query().Get("curr_schema"); schema != "" && collection == "tables" && !strings.Contains(name, ".") {
		name = schema + "." + name
	}
	call, handle := s.route(r, isAPI, collection)
	s.nextFault(call)(w, r, func(w http.ResponseWriter, r *http.Request) {
		body, refused := handle(request{r, w.Header(), strings.ToLower(name)})
		if refused != nil {
			refused.send(w, r)
			return
		}
		if call == Submit {
			w.WriteHeader(http.StatusCreated)
		}
		_, _ = w.Write(body) // as in send
	})
}

func (s *Server) route(r *http.Request, isAPI bool, collection string) (Call, handler) {
	has := r.URL.Query().Has
	place := r.Method + " " + collection
	if !isAPI {
		place += " in the tunnel"
	}
	switch {
	case place == "GET tunnel":
		return FindTunnel, func(request) ([]byte, *refusal) { return []byte(r.Host), nil }
	case place == "GET tables" && has("partitions"):
		return ListPartitions, s.listPartitions
	case place == "GET tables":
		return Describe, s.describe
	case place == "POST instances":
		return Submit, s.submit
	case place == "GET instances" && strings.HasSuffix(r.URL.Path, "/instances"):
		return ListInstances, s.listInstances
	case place == "GET instances":
		return PollInstance, s.instance
	case place == "PUT instances":
		return StopInstance, s.instance
	case place == "POST tables in the tunnel" && has("downloads"):
		return OpenDownload, s.openDownload
	case place == "GET tables in the tunnel" && has("data"):
		return Download, s.download
	case place == "GET tables in the tunnel" && has("downloadid"):
		return PollDownload, s.pollDownload
	case place == "POST tables in the tunnel" && has("uploads"):
		return OpenUpload, s.openUpload
	case place == "PUT tables in the tunnel":
		return PutBlock, s.putBlock
	case place == "GET tables in the tunnel":
		return PollUpload, s.pollUpload
	case place == "POST tables in the tunnel":
		return Commit, s.commit
	}
	return "", func(request) ([]byte, *refusal) {
		return nil, refuse(http.StatusNotFound, "NoSuchObject", "the test server has no %s", place)
	}
}

func (s *Server) authenticate(r *http.Request, resource string) *refusal {
	lines := []string{r.Method, r.Header.Get("Content-MD5"), r.Header.Get("Content-Type"), r.Header.Get("Date")}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "x-odps-") {
			lines = append(lines, lower+":"+r.Header.Get(name))
		}
	}
	query, separator := r.URL.Query(), "?"
	for _, name := range slices.Sorted(maps.Keys(query)) {
		resource, separator = resource+separator+name, "&"
		if value := query.Get(name); value != "" {
			resource += "=" + value
		}
	}
	mac := hmac.New(sha1.New, []byte(s.AccessKey))
	mac.Write([]byte(strings.Join(append(lines, resource), "\n")))
	id, signature, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "ODPS "), ":")
	switch {
	case id != s.AccessID:
		return refuse(http.StatusUnauthorized, "Unauthorized", "accessKeyId not found: %s", cmp.Or(id, "none"))
	case signature != base64.StdEncoding.EncodeToString(mac.Sum(nil)):
		return refuse(http.StatusForbidden, "SignatureNotMatch", "User signature does not match")
	}
	return nil
}

// encoded is for replies, whose types always encode.
func encoded(body []byte, err error) ([]byte, *refusal) {
	if err != nil {
		panic(err)
	}
	return body, nil
}
