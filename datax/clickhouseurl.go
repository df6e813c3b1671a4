package datax

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var (
	clickhouseURLPattern  = regexp.MustCompile(`^(?i:jdbc:(?:clickhouse|ch)(?::(https?|tcps?))?)://([^/?]+)(?:/([^/?]*))?(?:\?(.*))?$`)
	clickhouseHostPattern = regexp.MustCompile(`^(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::(\d{1,5}))?$`)
	clickhouseSetting     = regexp.MustCompile(`^\s*([a-z][a-z0-9]*(?:_[a-z0-9]+)*)\s*=\s*(?:'([^'\\]*)'|([\w.+-]+))\s*$`)
	clickhouseProtection  = regexp.MustCompile(`(?i)(^|_|use|require)(ssl|tls)|^secure$|certificate|(trust|key)_?store`)
	clickhouseSet         = regexp.MustCompile(`(?is)^\s*SET\s+(.*?)[\s;]*$`)
)

// clickhouseTuning lists the parameters of clickhouse-jdbc that make no difference here. The last
// line is MySQL's, which people copy and that driver ignores.
var clickhouseTuning = strings.Fields(`
	socket_timeout dataTransferTimeout keepAliveTimeout timeToLiveMillis defaultMaxPerRoute maxTotal maxRetries async
	buffer_size apache_buffer_size max_compress_buffer_size compress decompress compress_algorithm use_objects_in_arrays
	use_server_time_zone use_server_time_zone_for_dates check_for_redirects max_redirects client_name http_connection_provider
	http_keep_alive socket_keepalive user password load_balancing_policy health_check_interval failover retry
	useUnicode characterEncoding serverTimezone autoReconnect rewriteBatchedStatements socketTimeout connectTimeout`)

// clickhouseEndpoint is what a JDBC URL says.
type clickhouseEndpoint struct {
	protocol, database string
	secure             bool
	parameters         url.Values
}

// clickhouseAddress turns the URLs of clickhouse-jdbc into DSNs. No message quotes a URL, which may hold a password.
func clickhouseAddress(p Param) addressFunc {
	login := url.UserPassword(p.Get("username").Required().Text(""), p.Get("password").Text(""))
	session := url.Values{}
	for _, statement := range p.Get("session").List() {
		match := clickhouseSet.FindStringSubmatch(statement.Text(""))
		if match == nil || !addClickhouseSettings(session, match[1]) {
			statement.Failf("must be SET name = value")
		}
	}
	return func(jdbcURL Param) string {
		const form = "must be jdbc:clickhouse://host:port/database"
		match := clickhouseURLPattern.FindStringSubmatch(strings.TrimSpace(jdbcURL.Text("")))
		if match == nil {
			jdbcURL.Failf(form)
			return ""
		}
		protocol, secure := strings.CutSuffix(strings.ToLower(match[1]), "s")
		e := clickhouseEndpoint{protocol: protocol, secure: secure, database: unescapeURL(match[3]), parameters: url.Values{}}
		for pair := range strings.SplitSeq(strings.ReplaceAll(match[4], "&amp;", "&"), "&") {
			if key, value, ok := strings.Cut(pair, "="); ok {
				e.apply(jdbcURL, strings.TrimSpace(key), strings.TrimSpace(unescapeURL(value)))
			} else if clickhouseProtection.MatchString(pair) {
				jdbcURL.Failf("a parameter for TLS has no value")
			} else if pair != "" {
				jdbcURL.Warnf("a parameter has no value")
			}
		}
		maps.Copy(e.parameters, session)

		hosts := strings.Split(match[2], ",")
		for i, host := range hosts {
			parts := clickhouseHostPattern.FindStringSubmatch(strings.TrimSpace(host))
			if parts == nil {
				jdbcURL.Failf(form)
				return ""
			}
			if e.protocol == "" && (parts[2] == "9000" || parts[2] == "9440") {
				e.protocol = "tcp" // as the native JDBC driver's URLs have it
			}
			_, port := e.scheme()
			hosts[i] = parts[1] + ":" + cmp.Or(parts[2], port)
		}
		if e.secure {
			e.parameters.Set("secure", "true")
		}
		if len(hosts) > 1 {
			e.parameters.Set("alt_hosts", strings.Join(hosts[1:], ","))
		}
		scheme, _ := e.scheme()
		return (&url.URL{Scheme: scheme, User: login, Host: hosts[0], Path: "/" + e.database, RawQuery: e.parameters.Encode()}).String()
	}
}

func (e *clickhouseEndpoint) scheme() (scheme, defaultPort string) {
	switch {
	case e.protocol == "tcp" && e.secure:
		return "clickhouse", "9440"
	case e.protocol == "tcp":
		return "clickhouse", "9000"
	case e.secure:
		return "https", "8443"
	}
	return "http", "8123"
}

func (e *clickhouseEndpoint) apply(jdbcURL Param, key, value string) {
	switch strings.ToLower(key) {
	case "database":
		e.database = cmp.Or(e.database, value)
	case "ssl", "secure", "usessl", "requiressl":
		secure, err := strconv.ParseBool(value)
		e.secure = e.secure || secure
		if err != nil {
			jdbcURL.Failf("%s must be true or false", key)
		}
	case "sslmode":
		if strings.EqualFold(value, "none") {
			e.parameters.Set("skip_verify", "true")
		} else if !strings.EqualFold(value, "strict") {
			jdbcURL.Failf("sslmode must be strict or none")
		}
	case "sslrootcert", "sslcert", "sslkey":
		jdbcURL.Failf("%s is not supported: certificates are checked against the system's, or those in SSL_CERT_FILE", key)
	case "connection_timeout", "connect_timeout":
		if _, err := strconv.ParseUint(value, 10, 32); err != nil {
			jdbcURL.Failf("%s must be a number of milliseconds", key)
		}
		e.parameters.Set("dial_timeout", value+"ms")
	case "use_time_zone":
		jdbcURL.Warnf("use_time_zone does not count: a DateTime travels as an instant, and common.column.timeZone gives it a wall clock")
	case "custom_settings", "custom_http_params":
		if !addClickhouseSettings(e.parameters, value) {
			jdbcURL.Failf("%s must be name=value, with commas between them", key)
		}
	default:
		switch {
		case slices.Contains(clickhouseTuning, key):
		case clickhouseProtection.MatchString(key):
			jdbcURL.Failf("%.40q is not supported: ssl=true asks for TLS, and SSL_CERT_FILE names the certificates to trust", key)
		case strings.Contains(key, "_") && key == strings.ToLower(key):
			e.parameters.Set(key, value) // a setting, which the server checks
		default:
			jdbcURL.Warnf("unknown parameter %.40q%s", key, didYouMean(key, clickhouseTuning))
		}
	}
}

// addClickhouseSettings reads a list such as "max_threads = 2, join_algorithm = 'hash'".
func addClickhouseSettings(settings url.Values, list string) (ok bool) {
	for _, assignment := range sqlcore.SplitList(list) {
		match := clickhouseSetting.FindStringSubmatch(assignment)
		if match == nil {
			return false
		}
		settings.Set(match[1], match[2]+match[3])
	}
	return true
}
