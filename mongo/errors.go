package mongo

import (
	"context"
	"errors"
	"regexp"
	"slices"

	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/release"
)

var errUnacknowledged = errors.New("write concern w=0 hides failed writes: use w=1 or more")

const (
	codeUnauthorized = 13
	codeDuplicateKey = 11000
)

// passingCodes are the server's errors that a second try may not meet.
var passingCodes = []int{
	6, 7, 89, 9001, // HostUnreachable, HostNotFound, NetworkTimeout, SocketException
	91, 11600, // ShutdownInProgress, InterruptedAtShutdown
	189, 10107, 11602, 13435, 13436, // the primary has changed
	43, 237, // CursorNotFound, CursorKilled
	133, 134, 262, // FailedToSatisfyReadPreference, ReadConcernMajorityNotAvailableYet, ExceededTimeLimit
}

// documentCodes are the write errors that one document brings on itself. The server reports its own
// troubles, such as a full disk, in the same list, and those must not pass for bad rows.
var documentCodes = []int{
	codeDuplicateKey,
	2, 14, 15, 28, // BadValue, TypeMismatch, Overflow, PathNotViable
	52, 53, 54, 55, 56, 57, // a field name, _id or DBRef that is not allowed
	61, 66, 121, // ShardKeyNotFound, ImmutableField, DocumentValidationFailure
	171, 16755, 16756, 16766, 17261, 17262, 17280, // a value that an index cannot hold
	10334, 17419, 17420, // too large
}

func hasCode(err error, codes ...int) bool {
	server, ok := errors.AsType[driver.ServerError](err)
	return ok && slices.ContainsFunc(codes, server.HasErrorCode)
}

// tooOld matches the driver's refusal of a server, which has no type, and wireVersions has the release that it means.
var (
	tooOld       = regexp.MustCompile(`reports wire version (\d), but .* requires at least`)
	wireVersions = map[string]string{"2": "2.6", "3": "3.0", "4": "3.2", "5": "3.4", "6": "3.6", "7": "4.0", "8": "4.2"}
)

// refuseOld returns nil for any other error.
func refuseOld(err error) error {
	match := tooOld.FindStringSubmatch(err.Error())
	if match == nil {
		return nil
	}
	return release.Check("MongoDB", wireVersions[match[1]], topology.MinSupportedMongoDBVersion)
}

func isPassing(err error) bool { return errors.Is(classify(err), haul.ErrRetryable) }

func classify(err error) error {
	if !errors.Is(err, context.Canceled) && (driver.IsNetworkError(err) || driver.IsTimeout(err) || hasCode(err, passingCodes...)) {
		return haul.Retryable(err)
	}
	return err
}
