package odpstest

import (
	"crypto/rand"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// partitionsPerPage is small, so that clients must follow the marker.
const partitionsPerPage = 3

type table struct {
	id      string
	Columns []column `json:"columns"`
	Levels  []column `json:"partitionKeys"`
	IsView  bool     `json:"isVirtualView"`
	// partitions has the one key "" if there are no levels.
	partitions map[string][]Row
}

// column has both the API's and the tunnel's word for a column that takes NULL.
type column struct {
	Name       string `json:"name"`
	Type       string `json:"type"`
	Nullable   bool   `json:"nullable"`
	IsNullable bool   `json:"isNullable"`
	shape      shape
}

var (
	createTable  = regexp.MustCompile(`(?s)^create (table|view) ([\w.]+) \((.*?)\)(?: partitioned by \((.*)\))?(?: lifecycle \d+)?$`)
	insertNumber = regexp.MustCompile(`^insert into (\w+) values \((\d+)\)$`)
	emptyTable   = regexp.MustCompile(`^(drop|truncate) table ([\w.]+)$`)
)

// Exec runs statements in lower case: create table or view with a list of columns, drop table and truncate table.
// It panics if one fails.
func (s *Server) Exec(statements ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, statement := range statements {
		if err := s.exec(statement); err != nil {
			panic(err)
		}
	}
}

func (s *Server) exec(statement string) error {
	statement = strings.Trim(statement, "; \n")
	if m := createTable.FindStringSubmatch(statement); m != nil && s.tables[m[2]] == nil {
		t := &table{id: rand.Text(), Columns: parseColumns(m[3]), Levels: parseColumns(m[4]), IsView: m[1] == "view", partitions: map[string][]Row{}}
		if len(t.Levels) == 0 {
			t.partitions[""] = nil
		}
		s.tables[m[2]] = t
		return nil
	}
	if m := insertNumber.FindStringSubmatch(statement); m != nil && s.tables[m[1]] != nil {
		n, err := strconv.ParseInt(m[2], 10, 64)
		s.tables[m[1]].partitions[""] = append(s.tables[m[1]].partitions[""], Row{n})
		return err
	}
	switch m := emptyTable.FindStringSubmatch(statement); {
	case m == nil || s.tables[m[2]] == nil:
		return fmt.Errorf("ODPS-0130161: cannot run %q", statement)
	case m[1] == "drop":
		delete(s.tables, m[2])
	default:
		s.tables[m[2]].partitions[""] = nil
	}
	return nil
}

func parseColumns(list string) []column {
	columns := []column{}
	for _, definition := range splitList(list) {
		definition, notNull := strings.CutSuffix(definition, " not null")
		name, spelling, _ := strings.Cut(definition, " ")
		columns = append(columns, column{name, spelling, !notNull, !notNull, parseShape(spelling)})
	}
	return columns
}

// splitList cuts at the commas that are not inside brackets.
func splitList(list string) (items []string) {
	depth, start := 0, 0
	for i, c := range list + "," {
		switch {
		case c == '(' || c == '<':
			depth++
		case c == ')' || c == '>':
			depth--
		case c == ',' && depth == 0 && i > start:
			items, start = append(items, strings.TrimSpace(list[start:i])), i+1
		}
	}
	return items
}

// Insert adds rows to a partition such as "pt=1,ds=a", or to "", and creates it if need be.
func (s *Server) Insert(table, partition string, rows ...Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[table].partitions[partition] = slices.Concat(s.tables[table].partitions[partition], rows)
}

// Rows returns what is committed to each partition, or nil if there is no such table.
func (s *Server) Rows(table string) map[string][]Row {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[table]; t != nil {
		return maps.Clone(t.partitions)
	}
	return nil
}

func (s *Server) table(r request) (*table, *refusal) {
	if t := s.tables[r.name]; t != nil {
		return t, nil
	}
	return nil, refuse(http.StatusNotFound, "NoSuchTable", "Table not found - '%s.%s'", s.Name, r.name)
}

func (s *Server) describe(r request) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, refused := s.table(r)
	if refused != nil {
		return nil, refused
	}
	schema, _ := encoded(json.Marshal(t))
	type Table struct {
		Name, Schema string
		ID           string `xml:"TableId"`
	}
	return encoded(xml.Marshal(Table{r.name, string(schema), t.id}))
}

func (s *Server) listPartitions(r request) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, refused := s.table(r)
	if refused != nil {
		return nil, refused
	}
	type level struct {
		Name  string `xml:",attr"`
		Value string `xml:",attr"`
	}
	type partition struct{ Column []level }
	type Partitions struct {
		Marker    string
		Partition []partition
	}
	var page Partitions
	for _, spec := range slices.Sorted(maps.Keys(t.partitions)) {
		if spec < r.param("marker") {
			continue
		}
		if len(page.Partition) == partitionsPerPage {
			page.Marker = spec
			break
		}
		var p partition
		for part := range strings.SplitSeq(spec, ",") {
			name, value, _ := strings.Cut(part, "=")
			p.Column = append(p.Column, level{name, value})
		}
		page.Partition = append(page.Partition, p)
	}
	return encoded(xml.Marshal(page))
}

type instance struct {
	job, task string
	failure   error
}

func (s *Server) listInstances(r request) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	type entry struct{ Name string }
	type Instances struct{ Instance []entry }
	var reply Instances
	for id, i := range s.instances {
		if name := r.param("jobname"); name == "" || name == i.job {
			reply.Instance = append(reply.Instance, entry{strconv.Itoa(id)})
		}
	}
	return encoded(xml.Marshal(reply))
}

func (s *Server) submit(r request) ([]byte, *refusal) {
	var job struct {
		Name  string `xml:"Job>Name"`
		Task  string `xml:"Job>Tasks>SQL>Name"`
		Query string `xml:"Job>Tasks>SQL>Query"`
	}
	if err := xml.NewDecoder(r.Body).Decode(&job); err != nil || !strings.HasSuffix(job.Query, ";") {
		return nil, refuse(http.StatusBadRequest, "InvalidParameter", "not a statement that ends with a semicolon")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.header.Set("Location", fmt.Sprintf("%s/projects/%s/instances/%d", s.Endpoint, s.Name, len(s.instances)))
	s.instances = append(s.instances, instance{job.Name, job.Task, s.exec(job.Query)})
	return nil, nil
}

func (s *Server) instance(r request) ([]byte, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, err := strconv.Atoi(r.name)
	if err != nil || id < 0 || id >= len(s.instances) {
		return nil, refuse(http.StatusNotFound, "NoSuchObject", "no instance %s", r.name)
	}
	type task struct{ Name, Status, Result string }
	type Instance struct {
		Status string
		Tasks  []task `xml:"Tasks>Task"`
	}
	reply := Instance{Status: "Terminated"}
	switch name, failure := s.instances[id].task, s.instances[id].failure; {
	case !r.URL.Query().Has("taskstatus") && !r.URL.Query().Has("result"):
	case failure != nil:
		reply.Tasks = []task{{name, "Failed", failure.Error()}}
	default:
		reply.Tasks = []task{{Name: name, Status: "Success"}}
	}
	return encoded(xml.Marshal(reply))
}
