//go:build linux

package chaos

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// folder holds lines of text in files whose names start with filePrefix.
type folder struct {
	site
	disk
	dir string
	// plugin begins the plugins' names, and where is their parameters for the server and the path.
	plugin, where string
	probe         func() error
}

const filePrefix = "items__"

type disk interface {
	names(dir string) ([]string, error)
	read(file string) ([]byte, error)
	write(file string, data []byte) error
}

func openLocal(s site) place {
	dir := s.t.TempDir()
	s.tap.watch(dir)
	return &folder{site: s, disk: localDisk{}, dir: dir, plugin: "txtfile", where: fmt.Sprintf(`"path": %q`, dir)}
}

var passivePort = regexp.MustCompile(`^229 .*\(\|\|\|(\d{5})\|\)`)

// openFTP looks at the files on the server's own disk.
func openFTP(protocol string) func(site) place {
	return func(s site) place {
		address, remote := s.env(strings.ToUpper(protocol)), "/upload/"+uniqueName()
		dir := s.env("FTP_ROOT") + remote
		must(s.t, os.Mkdir(dir, 0o755))
		s.t.Cleanup(func() { must(s.t, os.RemoveAll(dir)) })
		proxy := s.tap.route(address, func(reply []byte) {
			if match := passivePort.FindSubmatch(reply); match != nil {
				copy(match[1], portOf(s.tap.route("127.0.0.1:"+string(match[1]), nil)))
			}
		})
		return &folder{
			site: s, disk: localDisk{}, dir: dir, plugin: "ftp",
			where: fmt.Sprintf(`"protocol": %q, "host": "127.0.0.1", "port": %s, "username": %q, "password": %q, "path": %q`,
				protocol, portOf(proxy), user, password, remote),
			probe: func() error {
				conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", address)
				if err != nil {
					return err
				}
				return conn.Close()
			},
		}
	}
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// dataNodeID matches a DatanodeIDProto from its host name to the tag of its port.
var dataNodeID = regexp.MustCompile(`\x12\x09127\.0\.0\.1\x1a\x24[0-9a-f-]{36}\x20`)

func openHDFS(s site) place {
	address, dir := s.env("HDFS"), "/tmp/"+uniqueName()
	c := cluster(address)
	must(s.t, c.with(func(client *hdfs.Client) error { return client.MkdirAll(dir, 0o755) }))
	s.t.Cleanup(func() { must(s.t, c.with(func(client *hdfs.Client) error { return client.RemoveAll(dir) })) })
	proxy := s.tap.route(address, func(reply []byte) {
		for _, match := range dataNodeID.FindAllIndex(reply, -1) {
			field := reply[match[1]:]
			port, _ := binary.Uvarint(field)
			// Both ports are ephemeral ones, which take three bytes.
			other, _ := strconv.ParseUint(portOf(s.tap.route(fmt.Sprint("127.0.0.1:", port), nil)), 10, 16)
			binary.PutUvarint(field, other)
		}
	})
	return &folder{
		site: s, disk: c, dir: dir, plugin: "hdfs",
		where: fmt.Sprintf(`"defaultFS": "hdfs://%s", "path": %q, "fileType": "text"`, proxy, dir),
		probe: func() error {
			file := "/tmp/" + uniqueName()
			return errors.Join(c.write(file, []byte("ready")), c.with(func(client *hdfs.Client) error { return client.Remove(file) }))
		},
	}
}

func (f *folder) fill(rows []row) {
	for chunk := range slices.Chunk(rows, len(rows)/3+1) {
		var text []byte
		for _, r := range chunk {
			text = fmt.Appendf(text, "%d,%s\n", r.id, r.note)
		}
		must(f.t, f.write(fmt.Sprintf("%s/%sbefore_%05d", f.dir, filePrefix, chunk[0].id+100), text))
	}
}

func (f *folder) list(data bool) []string {
	names, err := f.names(f.dir)
	must(f.t, err)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, filePrefix) != data })
}

func (f *folder) rows() (rows []row) {
	for _, name := range f.list(true) {
		text, err := f.read(path.Join(f.dir, name))
		if errors.Is(err, fs.ErrNotExist) { // a request that a stall held back has just arrived
			return f.rows()
		}
		must(f.t, err)
		for line := range strings.Lines(string(text)) {
			number, note, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ",")
			id, _ := strconv.ParseInt(number, 10, 64) // 0 is no row's id, so a torn line counts as an extra row
			rows = append(rows, row{id, note})
		}
	}
	return rows
}

func (f *folder) leftovers() []string {
	left := f.list(false)
	if f.plugin == "txtfile" { // a refresh builds its folder beside the target
		beside, err := f.names(path.Dir(f.dir))
		must(f.t, err)
		left = append(left, slices.DeleteFunc(beside, func(name string) bool { return !strings.Contains(name, "haul") })...)
	}
	return left
}

func (f *folder) ping() error { return f.probe() }

func (f *folder) reader() string {
	return plugin(f.plugin+"reader", `%s, "fieldDelimiter": ",", "column": [{"index": 0, "type": "long"}, {"index": 1, "type": "string"}]`, f.where)
}

func (f *folder) writer(keep bool, m mode) string {
	mode, columns := cmp.Or(m, "truncate"), ""
	if keep {
		mode = "append"
	}
	if f.plugin == "hdfs" {
		columns = `, "column": [{"name": "id", "type": "bigint"}, {"name": "note", "type": "string"}]`
	}
	return plugin(f.plugin+"writer", `%s, "fieldDelimiter": ",", "fileName": "items", "writeMode": %q%s`, f.where, mode, columns)
}

type localDisk struct{}

func (localDisk) names(dir string) ([]string, error)   { return fs.Glob(os.DirFS(dir), "*") }
func (localDisk) read(file string) ([]byte, error)     { return os.ReadFile(file) }
func (localDisk) write(file string, data []byte) error { return os.WriteFile(file, data, 0o644) }

// cluster is a NameNode's address.
type cluster string

func (c cluster) with(use func(*hdfs.Client) error) error {
	client, err := hdfs.New(string(c))
	if err != nil {
		return err
	}
	return errors.Join(use(client), client.Close())
}

func (c cluster) names(dir string) (names []string, err error) {
	err = c.with(func(client *hdfs.Client) error {
		entries, err := client.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return err
	})
	return names, err
}

func (c cluster) read(file string) (data []byte, err error) {
	err = c.with(func(client *hdfs.Client) error {
		r, err := client.Open(file)
		if err != nil {
			return err
		}
		data, err = io.ReadAll(r)
		return errors.Join(err, r.Close())
	})
	return data, err
}

func (c cluster) write(file string, data []byte) error {
	return c.with(func(client *hdfs.Client) error {
		w, err := client.Create(file)
		if err != nil {
			return err
		}
		if _, err = w.Write(data); err != nil {
			return errors.Join(err, w.Close())
		}
		for err = w.Close(); hdfs.IsErrReplicating(err); err = w.Close() {
			time.Sleep(5 * time.Millisecond)
		}
		return err
	})
}
