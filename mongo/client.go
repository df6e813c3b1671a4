package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/rowhaul/haul/internal/store/watch"
)

const (
	defaultTimeout = 10 * time.Second
	// closeTimeout bounds the closing of cursors and sessions, which the server also does by itself.
	closeTimeout = 500 * time.Millisecond
)

// address is what a Reader and a Writer have in common.
type address struct {
	uri, user, password, authDatabase string
	timeout                           time.Duration
	client                            *driver.Client
	database, collection              string
}

// connection is one run's hold on a collection.
type connection struct {
	collection *driver.Collection
	// kind is "collection", "view" or "timeseries", and empty if there is no such collection.
	kind string
	// shown is the name in messages, if that is not the collection's own.
	shown string
	// hosts are the URI's, sorted. A caller's client does not tell its own.
	hosts   []string
	timeout time.Duration
	owned   bool
	// defaultConcern means that the write concern is known to be left to the server.
	defaultConcern bool
	// member is the read preference, as far as it is known.
	member   *readpref.ReadPref
	askEvery time.Duration
}

func (a address) connect(ctx context.Context) (*connection, error) {
	c := &connection{timeout: cmp.Or(a.timeout, defaultTimeout), owned: a.client == nil, member: readpref.PrimaryPreferred(), askEvery: watch.Every}
	opts, err := a.resolve()
	if err != nil {
		return nil, err
	}
	if c.owned {
		parsed, _ := connstring.Parse(a.uri) // resolve has checked it
		c.defaultConcern = opts.WriteConcern == nil
		c.member = cmp.Or(opts.ReadPreference, readpref.Primary())
		c.hosts = slices.Sorted(slices.Values(parsed.RawHosts))
		if a.client, err = driver.Connect(opts); err != nil {
			return nil, fmt.Errorf("connect to MongoDB: %w", err)
		}
	}
	c.collection = a.client.Database(a.database).Collection(a.collection)
	if err := c.lookUp(ctx); err != nil {
		_ = c.Close(ctx) // it never fails
		return nil, explainLogin(err, opts)
	}
	return c, nil
}

// resolve checks the address and completes it from the URI. It gives no options for a caller's client.
func (a *address) resolve() (opts *options.ClientOptions, err error) {
	switch {
	case a.timeout < 0:
		err = errors.New("the timeout is negative")
	case a.client == nil:
		opts, err = a.clientOptions()
	case a.uri+a.user+a.password+a.authDatabase != "":
		err = errors.New("a Client comes with its own address and login: leave out URI, User, Password and AuthDatabase")
	}
	if err == nil && (a.database == "" || a.collection == "") {
		err = errors.New("both a database and a collection must be named")
	}
	return opts, err
}

func (a *address) clientOptions() (*options.ClientOptions, error) {
	if a.uri == "" {
		return nil, errors.New("a URI or a Client is needed")
	}
	if !strings.Contains(a.uri, "://") {
		a.uri = "mongodb://" + a.uri
	}
	parsed, err := connstring.Parse(a.uri)
	if _, quotesSecret := errors.AsType[url.EscapeError](err); quotesSecret {
		return nil, errors.New("the URI has a % that begins no escape: write it as %25")
	} else if err != nil {
		return nil, err
	}
	for name := range parsed.UnknownOptions {
		if strings.Contains(name, "ssl") || strings.Contains(name, "tls") {
			return nil, fmt.Errorf("the driver would ignore the URI's option %.40q: write tls=true", name)
		}
	}
	a.database = cmp.Or(a.database, parsed.Database)

	opts := options.Client().SetAppName("haul").SetConnectTimeout(defaultTimeout).SetServerSelectionTimeout(defaultTimeout).ApplyURI(a.uri)
	if a.timeout > 0 {
		opts.SetConnectTimeout(a.timeout).SetServerSelectionTimeout(a.timeout)
	}
	if opts.Auth == nil && a.user != "" {
		opts.Auth = new(options.Credential)
	}
	switch login := opts.Auth; {
	case login != nil:
		login.Username = cmp.Or(a.user, login.Username)
		login.Password = cmp.Or(a.password, login.Password)
		login.PasswordSet = login.PasswordSet || a.password != ""
		login.AuthSource = cmp.Or(a.authDatabase, parsed.AuthSource, parsed.Database, "admin")
	case a.password != "":
		return nil, errors.New("there is a password but no user")
	}
	if !opts.WriteConcern.Acknowledged() {
		return nil, errUnacknowledged
	}
	return opts, nil
}

// lookUp finds the collection's kind, in a way that needs no privilege beyond one on the collection.
func (c *connection) lookUp(ctx context.Context) error {
	// The driver's own time-outs say more, so they come first.
	ctx, cancel := context.WithTimeout(ctx, 2*c.timeout)
	defer cancel()
	found, err := c.collection.Database().ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: c.collection.Name()}},
		options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	if err != nil {
		return cmp.Or(refuseOld(err), c.fail("look up", err))
	}
	if len(found) > 0 {
		c.kind = found[0].Type
	}
	return nil
}

// durable returns the options for a collection that is written to. By default a standalone server
// acknowledges what a crash can still lose, and the run would go on unaware. A cluster waits for
// a majority, which asking for the journal would undo.
func (c *connection) durable(ctx context.Context) (*options.CollectionOptionsBuilder, error) {
	// A secondary may not have what was just written.
	opts := options.Collection().SetReadPreference(readpref.Primary())
	if !c.defaultConcern {
		return opts, nil
	}
	hello, err := c.hello(ctx, readpref.Primary())
	if err != nil {
		return opts, err
	}
	if hello.SetName == "" && hello.Router == "" {
		opts.SetWriteConcern(writeconcern.Journaled())
	}
	return opts, nil
}

func explainLogin(err error, opts *options.ClientOptions) error {
	if opts == nil {
		return err
	}
	if refusal, ok := errors.AsType[*auth.Error](err); ok && opts.Auth != nil {
		return fmt.Errorf("user %q cannot log in with authentication database %q; check the password, and which database the user was created in: %w",
			opts.Auth.Username, opts.Auth.AuthSource, refusal)
	}
	if opts.Auth == nil && hasCode(err, codeUnauthorized) {
		return fmt.Errorf("the server asks for a login, and no user was given: %w", err)
	}
	return err
}

func (c *connection) name() string {
	return cmp.Or(c.shown, c.collection.Database().Name()+"."+c.collection.Name())
}

// fail names what was tried, and marks a transient error.
func (c *connection) fail(verb string, err error) error {
	return classify(fmt.Errorf("%s %s: %w", verb, c.name(), err))
}

func (c *connection) Close(ctx context.Context) error {
	if c.owned {
		cleanUp(ctx, c.collection.Database().Client().Disconnect)
	}
	return nil
}

// cleanUp frees something on the server, even after a cancellation. A failure loses no data.
func cleanUp(ctx context.Context, free func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = free(ctx)
}
