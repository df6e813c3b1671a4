package datax_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/hdfs"
	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// ftpAddress returns the parameters that name a test server and its user.
func ftpAddress(t *testing.T, protocol string) string {
	address := ftptest.FTP(t).Address
	if protocol == "sftp" {
		address = ftptest.SFTP(t).Address
	}
	host, port := ftptest.HostPort(address)
	return fmt.Sprintf(`"protocol": %q, "host": %q, "port": %s, "username": %q`, protocol, host, port, ftptest.User)
}

const ftpPassword = `, "password": "` + ftptest.Password + `"`

func sftpKnownHosts(t *testing.T) string {
	return fmt.Sprintf(`, "knownHosts": %q`, ftptest.SFTP(t).KnownHosts)
}

func TestEveryFileReaderParsesTheSameBytesAlike(t *testing.T) {
	nameNode := testenv.Get(t, "HDFS")
	for _, c := range []struct {
		plugin, parameters, root string
		system                   file.System
	}{
		{"txtfilereader", `"encoding": "UTF-8"`, t.TempDir(), file.Local{}},
		{"ftpreader", ftpAddress(t, "ftp") + ftpPassword, ftptest.Root, ftptest.FTP(t)},
		{"ftpreader", ftpAddress(t, "sftp") + ftpPassword + sftpKnownHosts(t), ftptest.Root, ftptest.SFTP(t)},
		{"hdfsreader", `"fileType": "csv", "defaultFS": "hdfs://` + nameNode + `"`, hdfstest.Root, hdfs.Cluster{NameNodes: []string{nameNode}}},
	} {
		f := systemtest.NewFolder(t, c.system, c.root)
		f.Write("a.csv", []byte("1,\"a\r\n2,b\"\r\n"))
		for config, want := range map[string]string{
			`{"useTextQualifier": false}`: `["1" "\"a"]` + "\n" + `["2" "b\""]` + "\n",
			`{}`:                          `["1" "a\r\n2,b"]` + "\n",
		} {
			got, _, err := readPaths(t, c.plugin, fmt.Sprintf(`{%s, "path": [%q], "column": ["*"], "csvReaderConfig": %s}`, c.parameters, f.Join("*.csv"), config))
			if err != nil || got != want {
				t.Errorf("%T with %s: got %s, %v, want %s", c.system, config, got, err, want)
			}
		}
	}
}

func TestFTPJobsCopyCompressedFilesBetweenProtocols(t *testing.T) {
	f := systemtest.NewFolder(t, ftptest.FTP(t), ftptest.Root)
	f.Write("in/a", []byte("id;name\n1;订单\n2;\\N\n"))
	f.Write("back/f__before_00000", []byte("stale\n"))
	plain := ftpAddress(t, "ftp") + ftpPassword + `, "fieldDelimiter": ";", "nullFormat": "\\N"`
	secure := ftpAddress(t, "sftp") + sftpKnownHosts(t) + fmt.Sprintf(`, "keyPath": %q, "compress": "gzip", "encoding": "GBK"`, testenv.Get(t, "SFTP_KEY"))
	for _, step := range [][4]string{{plain + `, "skipHeader": true`, "in", secure, "packed"}, {secure + `, "nullFormat": "null"`, "packed", plain, "back"}} {
		runJob(t, parseJob(t, jobText("ftpreader", fmt.Sprintf(`{%s, "path": %q, "column": ["*"]}`, step[0], f.Join(step[1])),
			"ftpwriter", fmt.Sprintf(`{%s, "path": %q, "fileName": "f", "writeMode": "truncate"}`, step[2], f.Join(step[3]))), datax.Options{}))
	}
	wantFolderLines(t, f, "back", "1;订单\n", "2;\\N\n")
}

func ftpReadJob(parameters string) string {
	return jobText("ftpreader", `{"column": ["*"], `+parameters+`}`, "streamwriter", `{"print": false}`)
}

func TestSFTPJobsCheckTheHostKey(t *testing.T) {
	f, empty := systemtest.NewFolder(t, ftptest.SFTP(t), ftptest.Root), filepath.Join(t.TempDir(), "known_hosts")
	f.Write("a", []byte("a\n"))
	systemtest.Must(t, os.WriteFile(empty, nil, 0o600))
	t.Setenv("HOME", t.TempDir())
	for _, c := range []struct {
		parameters, failure string
		strict              bool
	}{
		{strict: true, failure: "is not in"},
		{}, // adds the key
		{strict: true},
		{strict: true, parameters: sftpKnownHosts(t)},
		{parameters: fmt.Sprintf(`, "knownHosts": %q`, empty), failure: "is not in " + empty},
		{parameters: `, "hostKeyFingerprint": "SHA256:other"`, failure: "not SHA256:other"},
	} {
		text := ftpReadJob(fmt.Sprintf(`"path": %q, %s`, f.Path, ftpAddress(t, "sftp")+ftpPassword+c.parameters))
		report, err := haul.Run(t.Context(), parseJob(t, text, datax.Options{Strict: c.strict}).Job)
		if c.failure != "" {
			systemtest.WantError(t, err, c.failure)
		} else if err != nil || report.Written != 1 {
			t.Errorf("%+v: got %d rows, %v", c, report.Written, err)
		}
	}
}

func TestFTPMistakesFailTheLoad(t *testing.T) {
	for parameters, want := range map[string]string{
		`"protocol": "ftps", "host": "h.invalid"`:                          "protocol",
		`"protocol": "ftp", "host": "ftp://h.invalid"`:                     "only a host name",
		`"protocol": "ftp", "host": "h.invalid", "port": 70000`:            "from 1 to 65535",
		`"protocol": "ftp", "host": "h.invalid", "timeout": -1`:            "milliseconds",
		`"protocol": "ftp", "host": "h.invalid", "connectPattern": "PORT"`: "passive",
		`"protocol": "sftp", "host": "h.invalid"`:                          "password",
	} {
		wantLoadError(t, ftpReadJob(`"path": "/a", "username": "u", `+parameters), datax.Options{}, want)
	}
}
