package odps_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/aliyun/aliyun-odps-go-sdk/odps"
	"github.com/aliyun/aliyun-odps-go-sdk/odps/account"
	"github.com/aliyun/aliyun-odps-go-sdk/odps/data"
	"github.com/aliyun/aliyun-odps-go-sdk/odps/tunnel"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/odps"
)

// official is a project as the SDK's own sessions see it. Tests that use nothing else also run on the live service.
type official struct {
	odpstest.Project
	api *sdk.Odps
}

// closing ends each connection with its call, since the SDK has no way to close them.
type closing struct{ account.Account }

func (c closing) SignRequest(req *http.Request, endpoint string) error {
	req.Close = true
	return c.Account.SignRequest(req, endpoint)
}

func newOfficial(p odpstest.Project) official {
	api := sdk.NewOdps(closing{account.NewAliyunAccount(p.AccessID, p.AccessKey)}, p.Endpoint)
	api.SetDefaultProjectName(p.Name)
	return official{p, api}
}

func (o official) service() odps.Service { return service(o.Project) }

func (o official) exec(statement string) error {
	instance, err := o.api.ExecSQl(statement+";", map[string]string{
		"odps.sql.type.system.odps2": "true", "odps.sql.decimal.odps2": "true", "odps.sql.type.json.enable": "true",
	})
	if err != nil {
		return err
	}
	return instance.WaitForSuccess()
}

// create makes a table that lasts as long as the test, and returns its name.
func (o official) create(t testing.TB, columns string) string {
	t.Helper()
	name := "haul_test_" + strings.ToLower(rand.Text())
	must(t, o.exec("create table "+name+" "+columns+" lifecycle 1"))
	t.Cleanup(func() { must(t, o.exec("drop table "+name)) })
	return name
}

func (o official) upload(table string, records []haul.Record) error {
	session, err := tunnel.NewTunnel(o.api, o.TunnelEndpoint).CreateUploadSession(o.Name, table, tunnel.SessionCfg.WithSnappyFramedCompressor())
	if err != nil {
		return err
	}
	w, err := session.OpenRecordWriter(0)
	if err != nil {
		return err
	}
	for _, record := range records {
		out := make(data.Record, len(record))
		for i, v := range record {
			out[i] = toOfficial(v, session.Schema().Columns[i].Type.Name())
		}
		err = errors.Join(err, w.Write(out))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	return session.Commit([]int{0})
}

func (o official) download(table, partition string) (records []haul.Record, err error) {
	session, err := tunnel.NewTunnel(o.api, o.TunnelEndpoint).CreateDownloadSession(o.Name, table, tunnel.SessionCfg.WithPartitionKey(partition))
	if err != nil || session.RecordCount() == 0 {
		return nil, err
	}
	r, err := session.OpenRecordReader(0, session.RecordCount(), nil)
	if err != nil {
		return nil, err
	}
	for {
		in, err := r.Read()
		if errors.Is(err, io.EOF) {
			return records, r.Close()
		} else if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		record := make(haul.Record, len(in))
		for i, v := range in {
			if record[i], err = fromOfficial(v); err != nil {
				return nil, errors.Join(err, r.Close())
			}
		}
		records = append(records, record)
	}
}

func (o official) want(t *testing.T, table, partition string, want ...haul.Record) {
	t.Helper()
	got, err := o.download(table, partition)
	must(t, err)
	must(t, haultest.Table{Records: want}.Diff(got))
}

func toOfficial(v haul.Value, columnType string) data.Data {
	// Each conversion is used only for the type that it succeeds for.
	n, _ := v.Long()
	f, _ := v.Double()
	b, _ := v.Bool()
	at, _ := v.Time()
	if v.IsNull() {
		return nil
	}
	switch columnType {
	case "BIGINT":
		return data.BigInt(n)
	case "DOUBLE":
		return data.Double(f)
	case "BOOLEAN":
		return data.Bool(b)
	case "STRING":
		return data.String(v.String())
	case "BINARY":
		return data.Binary(v.Raw())
	case "DECIMAL(38,10)":
		return data.NewDecimal(38, 10, v.String())
	case "DATE":
		return data.Date(at)
	case "DATETIME":
		return data.DateTime(at)
	case "TIMESTAMP":
		return data.Timestamp(at)
	case "TIMESTAMP_NTZ":
		return data.TimestampNtz(at)
	}
	panic(fmt.Sprint("no conversion to ", columnType))
}

func fromOfficial(v data.Data) (haul.Value, error) {
	switch v := v.(type) {
	case *data.Decimal:
		return haul.Decimal(v.Value())
	case data.Date:
		return haul.Date(time.Time(v)), nil
	case data.DateTime:
		return haul.Instant(time.Time(v)), nil
	case data.Timestamp:
		return haul.Instant(time.Time(v)), nil
	case data.TimestampNtz:
		return haul.DateTime(time.Time(v).UTC()), nil
	}
	return haul.ValueOf(v)
}
