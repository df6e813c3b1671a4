package mongo

import (
	"context"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/testenv"
)

const userPassword = "p@ss:w/rd%secret"

// user makes one in the fixture's database, who may do only that to its collection.
func (f fixture) user(action string) string {
	f.command(`{"createRole": "r", "roles": [], "privileges": [{"resource": {"db": "` + f.Database().Name() + `", "collection": "c"}, "actions": ["` + action + `"]}]}`)
	f.command(`{"createUser": "u", "pwd": "` + userPassword + `", "roles": ["r"]}`)
	f.t.Cleanup(func() {
		for _, command := range []string{"dropAllUsersFromDatabase", "dropAllRolesFromDatabase"} {
			check(f.t, f.Database().RunCommand(context.WithoutCancel(f.t.Context()), bson.D{{Key: command, Value: 1}}).Err())
		}
	})
	return "u"
}

// silentAddress takes connections and never answers.
func silentAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { check(t, listener.Close()) })
	return listener.Addr().String()
}

func TestAFailedLoginNamesTheAuthenticationDatabase(t *testing.T) {
	f := secured(t)
	db := f.Database().Name()
	for want, r := range map[string]Reader{
		`authentication database "admin"`:      {URI: f.host, User: "haul", Password: "wrong-secret"},
		`authentication database "` + db + `"`: {URI: "mongodb://haul:haul-secret@" + f.host + "/" + db},
		`authentication database "other"`:      {URI: f.uri, AuthDatabase: "other"},
		"no user was given":                    {URI: f.host},
		"a password but no user":               {URI: f.host, Password: "haul-secret"},
	} {
		r.Database, r.Collection = db, f.Name()
		_, err := r.Schema(t.Context())
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the password shows in: %v", err)
		}
	}
}

func TestABadURIDoesNotShowThePassword(t *testing.T) {
	host := silentAddress(t)
	for _, uri := range []string{
		"mongodb://u:se%cret@HOST", "mongodb://u:sec/ret@HOST", "mongodb://u:sec:ret@HOST", "mongodb://u:a@b:secret@HOST", "mongodb://u:sec?ret@HOST/?w=0",
		"mysql://u:secret@HOST", "mongodb://u:secret@HOST?x", "mongodb://u:secret@HOST/?tls=maybe", "mongodb://u:12@3/?secret@HOST",
	} {
		opts, err := (&address{uri: strings.Replace(uri, "HOST", host, 1)}).clientOptions()
		if err == nil {
			err = opts.Validate()
		}
		if err == nil || strings.Contains(err.Error(), "cret") || strings.Contains(err.Error(), "%cr") {
			t.Errorf("%s gives the error %v", uri, err)
		}
	}
}

func TestReplicaSetsAreFoundFromAnySeed(t *testing.T) {
	f := secured(t)
	want := f.numbered(3)
	r := Reader{URI: silentAddress(t) + "," + f.host + "/?replicaSet=haul&readPreference=secondaryPreferred",
		User: "haul", Password: "haul-secret", Database: f.Database().Name(), Collection: f.Name(), Columns: named("n")}
	wantRows(t, r, 1, want...)
}

func TestTLSChecksTheCertificate(t *testing.T) {
	f := secured(t)
	want := f.numbered(3)
	r := f.reader("n")
	r.URI = f.uri + "&tls=true&tlsCAFile=" + url.QueryEscape(testenv.Get(t, "MONGO_CA"))
	wantRows(t, r, 1, want...)

	r.URI, r.Timeout = f.uri+"&tls=true", 2*time.Second
	_, err := r.Schema(t.Context())
	wantError(t, err, "certificate")
}

func TestASilentServerTimesOut(t *testing.T) {
	host := silentAddress(t)
	_, err := Reader{URI: host, Timeout: 200 * time.Millisecond, Database: "d", Collection: "c"}.Schema(t.Context())
	wantError(t, err, host)
}

func TestAMissingPrivilegeIsNoBadRow(t *testing.T) {
	f := secured(t)
	w := Writer{URI: f.host + "/" + f.Database().Name(), User: f.user("find"), Password: userPassword, Collection: f.Name()}
	report, err := haul.Run(t.Context(), haul.Job{Reader: rows("a", haul.Row(1)), Writer: w, ErrorLimit: haul.ErrorLimit{Rows: 10}})
	wantError(t, err, "not authorized")
	if report.Rejected != 0 {
		t.Errorf("%d rows were rejected", report.Rejected)
	}
}
