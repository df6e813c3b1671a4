package file

import (
	"context"
	"io"
	"io/fs"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// System is the configuration of a file system, such as the local disk or an HDFS cluster.
// It should also be a [Namer].
type System interface {
	// Connect returns the connection of one run. The context ends with the call.
	Connect(ctx context.Context, env haul.Env) (Conn, error)
}

// Namer is a [System] that can be told from others, so that a run is not resumed on another.
type Namer interface {
	// URL names a path together with its server. It holds no secret, and needs no connection.
	URL(path string) string
}

// Conn is a connection to a file system, for many goroutines at once. Paths use forward slashes.
// It should also be a [Resolver], and may be a [Locker], a [Stamper], a [Replacer] or an [Uploader].
//
// Errors match [fs.ErrNotExist], [fs.ErrExist] and [fs.ErrPermission] where those apply, and
// transient errors carry [haul.Retryable]. No call waits for ever, or outlasts its context.
type Conn interface {
	Stat(ctx context.Context, path string) (fs.FileInfo, error)
	// List returns a folder's entries, in any order. Each has the ModTime that Stat gives, or none.
	List(ctx context.Context, dir string) ([]fs.FileInfo, error)
	// Open opens a file for reading. The context also bounds the reads.
	Open(ctx context.Context, path string) (Source, error)
	// Create makes a new file in an existing folder. The context also bounds the writes.
	// Close returns nil only when the whole file is stored, and frees the file in any case.
	Create(ctx context.Context, path string) (io.WriteCloser, error)
	MkdirAll(ctx context.Context, dir string) error
	// Rename moves a file to a name that is not in use, as the caller has checked.
	Rename(ctx context.Context, from, to string) error
	// Remove removes a file or an empty folder.
	Remove(ctx context.Context, path string) error
	Close(ctx context.Context) error
}

// Resolver is a [Conn] that can tell when two paths, or two addresses, lead to the same files.
type Resolver interface {
	// Resolve returns what the server says of itself, as for [connector.Place.Server], and the absolute
	// path, free of links, of a file or folder that exists.
	Resolve(ctx context.Context, path string) (server, resolved string, err error)
}

// Locker is a [Conn] with locks that end with their process. On any other, a run holds a lease,
// for which the next must wait if it dies.
type Locker interface {
	// Lock locks a name in an existing folder, or fails with [haul.ErrBusy]. Once the lock is released,
	// nothing has that name. [errors.ErrUnsupported] asks for a lease instead.
	Lock(ctx context.Context, path string) (connector.Lock, error)
}

// Stamper is a [Conn] that can tell a rewritten file from the old one though size and time are alike.
type Stamper interface {
	// Stamp returns text that changes when the file is rewritten, given what Stat or List gave.
	Stamp(info fs.FileInfo) string
}

// Replacer is a [Conn] that can put a file in the place of another with no moment between.
type Replacer interface {
	// Replace is Rename to a name that may be in use. With [errors.ErrUnsupported] it has changed
	// nothing, and the old file is removed first.
	Replace(ctx context.Context, from, to string) error
}

// Uploader is the [Conn] of an object store, which cannot rename. A [Writer] uploads each file under
// its final name, and publishes it by completing the upload, perhaps in another process.
//
// Such a Conn has no real folders, and its own methods promise less:
//   - A folder is there while a file is below it, and may linger. MkdirAll does nothing, Create needs
//     no folder, and List gives no entries, and no error, for a folder that is not there.
//   - Remove may succeed for a name that no file has, and leaves the files below that name.
//   - Create is used only for small files, which must appear whole. It may replace a file.
//   - Rename is never called, and should give [errors.ErrUnsupported].
//
// A change must show in every call that begins after it has returned, in listings too.
type Uploader interface {
	// Upload begins an upload, and returns an ID that is not empty and holds no secret. A path can have
	// several at once. The context also bounds the writes. Close returns nil only when the store has
	// every byte intact, also if there are none, and never completes the upload: Stat, List and Open do not see it.
	Upload(ctx context.Context, path string) (id string, w io.WriteCloser, err error)
	// Uploads returns the stored bytes of each unfinished upload to exactly this path, by ID.
	Uploads(ctx context.Context, path string) (map[string]int64, error)
	// Complete makes a closed upload appear, whole. If the path is in use, it may replace that file or
	// give [fs.ErrExist]. For an upload that has ended it changes nothing, and gives [fs.ErrNotExist],
	// or nil if it was completed.
	Complete(ctx context.Context, path, id string) error
	// Abort discards an upload. For one that has ended it gives nil or [fs.ErrNotExist].
	// Once it has returned, no Complete of that upload takes effect.
	Abort(ctx context.Context, path, id string) error
}

// Source is a file open for reading, for one goroutine at a time. Reading straight on from the end
// of the last read must be cheap.
type Source interface {
	io.ReaderAt
	io.Closer
}
