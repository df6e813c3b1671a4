package matrix

import (
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rowhaul/haul/internal/test/testenv"
)

//go:embed testdata/files.py
var filesScript string

// python is an interpreter that runs files.py. It ends with its input, when the tests do.
type python struct {
	sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

var pythons = map[string]*python{"PYARROW": {}, "PYORC": {}}

// callPython returns the rows and the types of the columns, if the function reads a file.
func callPython(t *testing.T, variable string, request map[string]any) (rows [][]value, types []string) {
	t.Helper()
	p := pythons[variable]
	p.Lock()
	defer p.Unlock()
	if p.requests == nil {
		command := exec.Command(testenv.Get(t, variable), "-c", filesScript)
		command.Stderr = os.Stderr
		p.requests, p.replies = json.NewEncoder(must(command.StdinPipe())), json.NewDecoder(must(command.StdoutPipe()))
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
	}
	var reply struct {
		Rows  [][]any
		Types []string
		Error string
	}
	err := p.requests.Encode(request)
	if err == nil {
		err = p.replies.Decode(&reply)
	}
	if err != nil || reply.Error != "" {
		t.Fatalf("%s: %v %.600s", request["call"], err, reply.Error)
	}
	for _, cells := range reply.Rows {
		rows = append(rows, fromPython([]any{"array", cells}).items)
	}
	return rows, reply.Types
}

func pythonRows(rows [][]value) []any {
	all := make([]any, len(rows))
	for i, row := range rows {
		all[i] = toPython(arrayOf(row...))[1]
	}
	return all
}

func toPython(v value) []any {
	var content any = v.plain()
	switch {
	case v.family == null:
		return nil
	case v.spelt():
		content = hex.EncodeToString([]byte(v.text))
	case v.family == float:
		content = strconv.FormatFloat(v.float, 'g', -1, 64)
	case v.family == clock:
		content = strconv.FormatInt(int64(v.duration()), 10)
	case v.onCalendar():
		nanos := new(big.Int).Mul(big.NewInt(v.time.Unix()), big.NewInt(1e9))
		content = nanos.Add(nanos, big.NewInt(int64(v.time.Nanosecond()))).String()
	case v.family == array:
		items := make([]any, len(v.items))
		for i, item := range v.items {
			items[i] = toPython(item)
		}
		content = items
	}
	return []any{v.family, content}
}

func fromPython(cell any) value {
	pair, ok := cell.([]any)
	if !ok {
		return value{}
	}
	content, _ := pair[1].(string)
	switch f := family(pair[0].(string)); f {
	case array:
		v := arrayOf()
		for _, item := range pair[1].([]any) {
			v.items = append(v.items, fromPython(item))
		}
		return v
	case text, binary:
		return value{family: f, text: string(must(hex.DecodeString(content)))}
	case clock:
		return clockOf(time.Duration(must(strconv.ParseInt(content, 10, 64))))
	case date, datetime, instant:
		seconds, nanos := new(big.Int).DivMod(numberOf(content).exact.Num(), big.NewInt(1e9), new(big.Int))
		return timeOf(f, time.Unix(seconds.Int64(), nanos.Int64()))
	default:
		return shown(content, &column{family: f, width: 64})
	}
}
