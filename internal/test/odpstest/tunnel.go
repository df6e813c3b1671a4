package odpstest

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/snappy"
)

// The service's limits.
const (
	maxBlocks    = 20_000
	maxFieldSize = 8 << 20
)

const snappyEncoding = "x-snappy-framed"

// session ties an ID to what it was opened for.
type session struct {
	id              int
	name, partition string
	table           *table
	expired         bool
}

func (s session) opened() session { return s }

// ExpireSessions forgets every session so far, as the service does after a day.
func (s *Server) ExpireSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.downloads {
		d.expired = true
	}
	for _, u := range s.uploads {
		u.expired = true
	}
}

func findSession[S interface{ opened() session }](sessions []S, r request, param string) (none S, _ *refusal) {
	id, err := strconv.Atoi(r.param(param))
	if err == nil && id >= 0 && id < len(sessions) {
		if s := sessions[id].opened(); !s.expired && s.name == r.name && s.partition == r.param("partition") {
			return sessions[id], nil
		}
	}
	return none, refuse(http.StatusNotFound, "NoSuchSession", "no session %q for this table and partition", r.param(param))
}

func (s *Server) newSession(r request, id int, create bool) (session, *refusal) {
	t, refused := s.table(r)
	if refused != nil {
		return session{}, refused
	}
	spec := r.param("partition")
	parts := strings.FieldsFunc(spec, func(c rune) bool { return c == ',' })
	if !slices.EqualFunc(parts, t.Levels, func(part string, level column) bool { return strings.HasPrefix(part, level.Name+"=") }) {
		return session{}, refuse(http.StatusBadRequest, "InvalidPartitionSpec", "%q does not name each level in order", spec)
	}
	if _, exists := t.partitions[spec]; !exists {
		if !create {
			return session{}, refuse(http.StatusNotFound, "NoSuchPartition", "no partition %q", spec)
		}
		t.partitions[spec] = nil
	}
	return session{id: id, name: r.name, partition: spec, table: t}, nil
}

// download shows the rows as they were when it was opened.
type download struct {
	session
	rows []Row
}

func (d *download) state() ([]byte, *refusal) {
	return encoded(json.Marshal(struct {
		DownloadID, Status string
		RecordCount        int
		Schema             *table
	}{strconv.Itoa(d.id), "normal", len(d.rows), d.table}))
}

func (s *Server) openDownload(r request) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	opened, refused := s.newSession(r, len(s.downloads), false)
	if refused != nil {
		return nil, refused
	}
	d := &download{opened, opened.table.partitions[opened.partition]}
	s.downloads = append(s.downloads, d)
	return d.state()
}

func (s *Server) findDownload(r request) (*download, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return findSession(s.downloads, r, "downloadid")
}

func (s *Server) pollDownload(r request) ([]byte, *refusal) {
	d, refused := s.findDownload(r)
	if refused != nil {
		return nil, refused
	}
	return d.state()
}

func (s *Server) download(r request) ([]byte, *refusal) {
	d, refused := s.findDownload(r)
	if refused != nil {
		return nil, refused
	}
	var start, count int
	if _, err := fmt.Sscanf(r.param("rowrange"), "(%d,%d)", &start, &count); err != nil || start < 0 || count < 0 || start+count > len(d.rows) {
		return nil, refuse(http.StatusBadRequest, "InvalidRowRange", "%s is not within %d rows", r.param("rowrange"), len(d.rows))
	}
	var picked []int
	for name := range strings.SplitSeq(r.param("columns"), ",") {
		before := len(picked)
		for i, c := range d.table.Columns {
			if name == c.Name || r.param("columns") == "" {
				picked = append(picked, i)
			}
		}
		if len(picked) == before {
			return nil, refuse(http.StatusBadRequest, "InvalidColumnSpec", "no column %q", name)
		}
	}
	body := encodeRows(d.table.Columns, picked, d.rows[start:start+count])
	if r.Header.Get("Accept-Encoding") != snappyEncoding {
		return body, nil
	}
	r.header.Set("Content-Encoding", snappyEncoding)
	var compressed bytes.Buffer
	w := snappy.NewBufferedWriter(&compressed)
	_, err := w.Write(body)
	err = errors.Join(err, w.Close())
	return encoded(compressed.Bytes(), err)
}

type upload struct {
	session
	overwrite, closed bool
	blocks            map[int][]Row
}

func (u *upload) state() ([]byte, *refusal) {
	type block struct{ BlockID, RecordCount int }
	blocks := []block{}
	for _, id := range slices.Sorted(maps.Keys(u.blocks)) {
		blocks = append(blocks, block{id, len(u.blocks[id])})
	}
	status := "normal"
	if u.closed {
		status = "closed"
	}
	return encoded(json.Marshal(struct {
		UploadID, Status  string
		IsOverwrite       bool
		MaxFieldSize      int
		UploadedBlockList []block
		Schema            *table
	}{strconv.Itoa(u.id), status, u.overwrite, maxFieldSize, blocks, u.table}))
}

func (s *Server) openUpload(r request) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	opened, refused := s.newSession(r, len(s.uploads), r.param("create_partition") == "true")
	if refused != nil {
		return nil, refused
	}
	u := &upload{session: opened, overwrite: r.param("overwrite") == "true", blocks: map[int][]Row{}}
	s.uploads = append(s.uploads, u)
	return u.state()
}

func (s *Server) pollUpload(r request) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u, refused := findSession(s.uploads, r, "uploadid")
	if refused != nil {
		return nil, refused
	}
	return u.state()
}

// changeUpload runs change on a session that is still open.
func (s *Server) changeUpload(r request, change func(*upload) *refusal) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u, refused := findSession(s.uploads, r, "uploadid")
	switch {
	case refused != nil:
	case u.closed:
		refused = refuse(http.StatusConflict, "StatusConflict", "the session is closed")
	default:
		refused = change(u)
	}
	if refused != nil {
		return nil, refused
	}
	return u.state()
}

func (s *Server) putBlock(r request) ([]byte, *refusal) {
	body, readErr := readBlock(r.Request)
	return s.changeUpload(r, func(u *upload) *refusal {
		id, idErr := strconv.Atoi(r.param("blockid"))
		if idErr != nil || id < 0 || id >= maxBlocks {
			return refuse(http.StatusBadRequest, "InvalidBlockID", "%q is not a block ID", r.param("blockid"))
		}
		rows, err := decodeRows(u.table.Columns, body)
		if err := errors.Join(readErr, err); err != nil {
			return refuse(http.StatusBadRequest, "MalformedDataStream", "%v", err)
		}
		u.blocks[id] = rows
		return nil
	})
}

func readBlock(r *http.Request) ([]byte, error) {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "":
		return io.ReadAll(r.Body)
	case snappyEncoding:
		return io.ReadAll(snappy.NewReader(r.Body))
	case "deflate":
		inflated, err := zlib.NewReader(r.Body)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(inflated)
	default:
		return nil, fmt.Errorf("unknown encoding %q", encoding)
	}
}

func (s *Server) commit(r request) ([]byte, *refusal) {
	return s.changeUpload(r, func(u *upload) *refusal {
		var rows []Row
		if !u.overwrite {
			rows = slices.Clone(u.table.partitions[u.partition])
		}
		for _, id := range slices.Sorted(maps.Keys(u.blocks)) {
			rows = append(rows, u.blocks[id]...)
		}
		u.table.partitions[u.partition], u.closed = rows, true
		return nil
	})
}
