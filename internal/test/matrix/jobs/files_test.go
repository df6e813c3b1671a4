package jobs_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// fileStore has a folder for each table.
type fileStore struct {
	t *testing.T
	// plugin and login say how a job reaches root, and disk is how the test does.
	plugin, root string
	login        object
	disk         disk
	// format is csv, orc or parquet.
	format string
	// partitioned keeps all columns but the first in the names of folders.
	partitioned bool
}

// disk takes and gives paths below a store's root.
type disk interface {
	put(name string, data []byte) error
	files() (map[string][]byte, error)
}

func openCSV(t *testing.T) store {
	dir := t.TempDir()
	return fileStore{t: t, plugin: "txtfile", root: dir, login: object{}, disk: localDisk(dir), format: "csv"}
}

func openColumnar(t *testing.T, format string) fileStore {
	testenv.Get(t, "PYARROW")
	dir := t.TempDir()
	return fileStore{t: t, plugin: "hdfs", root: dir, login: object{"defaultFS": "file:///"}, disk: localDisk(dir), format: format}
}

func openORC(t *testing.T) store     { return openColumnar(t, "orc") }
func openParquet(t *testing.T) store { return openColumnar(t, "parquet") }

func openPartitions(t *testing.T) store {
	s := openColumnar(t, "parquet")
	s.partitioned = true
	return s
}

func openHDFS(t *testing.T) store {
	s, address := openColumnar(t, "orc"), testenv.Get(t, "HDFS")
	me, err := user.Current()
	must(t, err)
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{address}, User: me.Username})
	must(t, err)
	s.root, s.login = path.Join(hdfstest.Root, rand.Text()), object{"defaultFS": "hdfs://" + address}
	s.disk = hdfsDisk{client, s.root}
	must(t, client.MkdirAll(s.root, 0o755))
	t.Cleanup(func() { must(t, errors.Join(client.RemoveAll(s.root), client.Close())) })
	return s
}

func openFTP(t *testing.T) store { return onFTP(t, ftptest.FTP(t).Address, object{"protocol": "ftp"}) }

func openSFTP(t *testing.T) store {
	server := ftptest.SFTP(t)
	return onFTP(t, server.Address, object{"protocol": "sftp", "knownHosts": server.KnownHosts})
}

func onFTP(t *testing.T, address string, login object) store {
	login["host"], login["port"] = ftptest.HostPort(address)
	login["username"], login["password"] = ftptest.User, ftptest.Password
	root := path.Join(ftptest.Root, rand.Text())
	local := ftptest.Local(t, root)
	must(t, mkdirForAll(local))
	t.Cleanup(func() { must(t, os.RemoveAll(local)) })
	return fileStore{t: t, plugin: "ftp", root: root, login: login, disk: localDisk(local), format: "csv"}
}

func (s fileStore) create(tb table) { s.insert(tb) }

var oddInFolder = regexp.MustCompile("[\"#%'*/:=?\\\\{\\[\\]^]") // what Hive escapes

func (s fileStore) insert(tb table) {
	if len(tb.rows) == 0 {
		return
	}
	if !s.partitioned {
		s.put(tb.name, tb)
		return
	}
	for _, row := range tb.rows {
		dir := tb.name
		for i := 1; i < len(row); i++ {
			dir += "/" + oddInFolder.ReplaceAllStringFunc(tb.columns[i], func(c string) string { return fmt.Sprintf("%%%02X", c[0]) }) + "=" + row[i]
		}
		s.put(dir, table{name: tb.name, columns: tb.columns[:1], rows: [][]string{row[:1]}})
	}
}

// put adds a file that is named as DataX names a writer's.
func (s fileStore) put(dir string, tb table) {
	var data bytes.Buffer
	if s.format == "csv" {
		must(s.t, csv.NewWriter(&data).WriteAll(append([][]string{tb.columns}, tb.rows...)))
	} else {
		data.Write(pyarrow(s.t, columnar{Format: s.format, Columns: tb.columns, Rows: tb.rows}).Data)
	}
	name := fmt.Sprintf("%s/%s__00000000_0000_0000_0000_%012s", dir, fileName(tb.name), tb.rows[0][0])
	must(s.t, s.disk.put(name, data.Bytes()))
}

func fileName(table string) string { return "of " + table }

// visible returns the files of a table that Hive would read, by their paths within it.
func (s fileStore) visible(name string) map[string][]byte {
	files, err := s.disk.files()
	must(s.t, err)
	found := map[string][]byte{}
	for file, data := range files {
		if rest, ok := strings.CutPrefix(file, name+"/"); ok && !strings.Contains("/"+rest, "/.") && !strings.HasPrefix(path.Base(rest), "_") {
			found[rest] = data
		}
	}
	return found
}

func (s fileStore) read(name string) (parts []table) {
	for file, data := range s.visible(name) {
		part, _ := s.decode(data)
		folders := strings.Split(file, "/")
		for _, folder := range folders[:len(folders)-1] {
			key, value, _ := strings.Cut(folder, "=")
			key, err := url.PathUnescape(key)
			must(s.t, err)
			part.columns = append(part.columns, key)
			for i := range part.rows {
				part.rows[i] = append(part.rows[i], value)
			}
		}
		parts = append(parts, part)
	}
	return parts
}

func (s fileStore) decode(data []byte) (_ table, codec string) {
	if s.format != "csv" {
		file := pyarrow(s.t, columnar{Format: s.format, Data: data})
		return table{columns: file.Columns, rows: file.Rows}, file.Codec
	}
	var text io.Reader = bytes.NewReader(data)
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		text, codec = unzipped, "gzip"
	}
	rows, err := csv.NewReader(text).ReadAll()
	must(s.t, err)
	if len(rows) == 0 {
		return table{}, codec
	}
	return table{columns: rows[0], rows: rows[1:]}, codec
}

func (s fileStore) tables() (names []string) {
	files, err := s.disk.files()
	must(s.t, err)
	for file := range files {
		names = append(names, strings.Split(file, "/")[0])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var wildcard = regexp.MustCompile(`[*?\[{]`)

func (s fileStore) reader(tb table) plugin {
	columns := typedColumns(tb, "long")
	if s.partitioned {
		for _, column := range columns[1:] {
			column["partition"] = true
		}
	}
	p := plugin{s.plugin + "reader", s.login}.with("path", s.root+"/"+wildcard.ReplaceAllString(tb.name, "[$0]")).with("column", columns)
	if s.format == "csv" {
		return p.with("skipHeader", true)
	}
	return p.with("fileType", s.format)
}

func (s fileStore) writer(tb table) plugin {
	p := plugin{s.plugin + "writer", s.login}.with("path", s.root+"/"+tb.name).with("fileName", fileName(tb.name)).with("writeMode", "append")
	if s.partitioned {
		p = p.with("partitionBy", tb.columns[1:])
	}
	if s.format == "csv" {
		return p.with("fileFormat", "csv").with("header", tb.columns)
	}
	return p.with("fileType", s.format).with("column", typedColumns(tb, "bigint"))
}

type localDisk string

// mkdirForAll makes folders in which the FTP server's user may write too.
func mkdirForAll(dir string) error { return errors.Join(os.MkdirAll(dir, 0o777), os.Chmod(dir, 0o777)) }

func (d localDisk) put(name string, data []byte) error {
	name = filepath.Join(string(d), name)
	return errors.Join(mkdirForAll(filepath.Dir(name)), os.WriteFile(name, data, 0o644))
}

func (d localDisk) files() (map[string][]byte, error) {
	return walk(filepath.Walk, os.ReadFile, string(d))
}

type hdfsDisk struct {
	client *hdfs.Client
	root   string
}

func (d hdfsDisk) put(name string, data []byte) error {
	name = path.Join(d.root, name)
	if err := d.client.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	w, err := d.client.Create(name)
	if err != nil {
		return err
	}
	if _, err = w.Write(data); err != nil {
		return err
	}
	for {
		if err := w.Close(); !hdfs.IsErrReplicating(err) {
			return err
		}
	}
}

func (d hdfsDisk) files() (map[string][]byte, error) {
	return walk(d.client.Walk, d.client.ReadFile, d.root)
}

func walk(walk func(string, filepath.WalkFunc) error, read func(string) ([]byte, error), root string) (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, walk(root, func(name string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files[strings.TrimPrefix(name, root+"/")], err = read(name)
		}
		return err
	})
}

// codecs returns how the files of a table are compressed.
func (s fileStore) codecs(name string) (codecs []string) {
	for data := range maps.Values(s.visible(name)) {
		_, codec := s.decode(data)
		codecs = append(codecs, codec)
	}
	return slices.Compact(codecs)
}

// columnar is a request to testdata/columnar.py, or its reply. A request has either a file's data or its rows.
type columnar struct {
	Format, Codec, Error string
	Data                 []byte
	Columns              []string
	Rows                 [][]string
}

// python is one process for all tests, since pyarrow is slow to load. It ends when its input does, with this process.
var python struct {
	sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

func pyarrow(t *testing.T, request columnar) (reply columnar) {
	t.Helper()
	python.Lock()
	defer python.Unlock()
	if python.requests == nil {
		command := exec.CommandContext(context.WithoutCancel(t.Context()), testenv.Get(t, "PYARROW"), "testdata/columnar.py")
		in, err := command.StdinPipe()
		must(t, err)
		out, err := command.StdoutPipe()
		must(t, err)
		must(t, command.Start())
		python.requests, python.replies = json.NewEncoder(in), json.NewDecoder(out)
	}
	must(t, python.requests.Encode(request))
	must(t, python.replies.Decode(&reply))
	if reply.Error != "" {
		t.Fatal("pyarrow: ", reply.Error)
	}
	return reply
}
