package datax

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var mysqlURLPattern = regexp.MustCompile(`^(?i:jdbc:(?:mysql|mariadb))://(\[[0-9a-fA-F:.]+\]|[\w.-]*)(?::(\d{1,5}))?(?:/([^?]*))?(?:\?(.*))?$`)

// mysqlTuning lists the parameters of Connector/J that make no difference here. Text always travels
// as utf8mb4, dates keep their wall clock, and DataX overrides those about types.
var mysqlTuning = strings.Fields(`
	useUnicode characterEncoding characterSetResults serverTimezone connectionTimeZone useTimezone useLegacyDatetimeCode
	useJDBCCompliantTimezoneShift preserveInstants zeroDateTimeBehavior yearIsDateType tinyInt1isBit transformedBitIsBoolean
	rewriteBatchedStatements useAffectedRows autoReconnect autoReconnectForPools maxReconnects failOverReadOnly initialTimeout
	useCursorFetch defaultFetchSize useServerPrepStmts cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit useLocalSessionState
	allowPublicKeyRetrieval allowLoadLocalInfile allowUrlInLocalInfile autoDeserialize nullCatalogMeansCurrent useInformationSchema
	useOldAliasMetadataBehavior jdbcCompliantTruncation netTimeoutForStreamingResults tcpKeepAlive tcpNoDelay maxAllowedPacket
	enabledTLSProtocols tlsVersions user password`)

// mysqlSettings lists those that mysqlAddress heeds.
var mysqlSettings = strings.Fields(`
	useSSL requireSSL verifyServerCertificate sslMode connectTimeout socketTimeout useCompression allowMultiQueries
	sessionVariables connectionCollation`)

// mysqlAddress turns the URLs of Connector/J into DSNs. No message quotes a URL, which may hold a password.
func mysqlAddress(p Param) addressFunc {
	user, password := p.Get("username").Required().Text(""), p.Get("password").Text("")
	return func(jdbcURL Param) string {
		match := mysqlURLPattern.FindStringSubmatch(strings.TrimSpace(jdbcURL.Text("")))
		if match == nil {
			jdbcURL.Failf("must be jdbc:mysql://host:port/database, with one host")
			return ""
		}
		config := gomysql.NewConfig()
		config.User, config.Passwd, config.Net, config.DBName = user, password, "tcp", unescapeURL(match[3])
		config.Addr = net.JoinHostPort(cmp.Or(strings.Trim(match[1], "[]"), "localhost"), cmp.Or(match[2], "3306"))
		if strings.Contains(user, ":") {
			p.Get("username").Failf("cannot hold a colon")
		}
		applyMySQLParameters(config, jdbcURL, jdbcParameters(jdbcURL, match[4], slices.Concat(mysqlSettings, mysqlTuning)))
		return config.FormatDSN()
	}
}

func unescapeURL(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func jdbcParameters(jdbcURL Param, query string, known []string) map[string]string {
	given := map[string]string{}
	for pair := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		key, value, hasValue := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		switch at := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key) }); {
		case at >= 0:
			given[known[at]] = strings.TrimSpace(unescapeURL(value))
		case strings.Contains(strings.ToLower(key), "keystore"):
			jdbcURL.Failf("%.40s is not supported: certificates are checked against the system's, or those in SSL_CERT_FILE", key)
		case hasValue:
			jdbcURL.Warnf("unknown parameter %.40q%s", key, didYouMean(key, known))
		case key != "":
			jdbcURL.Warnf("a parameter has no value")
		}
	}
	return given
}

func applyMySQLParameters(config *gomysql.Config, jdbcURL Param, given map[string]string) {
	on := func(key string) bool {
		value := strings.ToLower(given[key])
		if !slices.Contains([]string{"", "true", "yes", "false", "no"}, value) {
			jdbcURL.Failf("%s must be true or false", key)
		}
		return value == "true" || value == "yes"
	}
	milliseconds := func(key string) time.Duration {
		n, err := strconv.ParseUint(cmp.Or(given[key], "0"), 10, 32)
		if err != nil {
			jdbcURL.Failf("%s must be a number of milliseconds", key)
		}
		return time.Duration(n) * time.Millisecond
	}

	mode := "PREFERRED"
	switch {
	case given["sslMode"] != "":
		mode = strings.ToUpper(given["sslMode"])
	case given["useSSL"] != "" && !on("useSSL"):
		mode = "DISABLED"
	case on("verifyServerCertificate"):
		mode = "VERIFY_CA"
	case on("requireSSL") || on("useSSL"):
		mode = "REQUIRED"
	}
	var known bool
	if config.TLSConfig, known = map[string]string{
		"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify", "VERIFY_CA": "true", "VERIFY_IDENTITY": "true",
	}[mode]; !known {
		jdbcURL.Failf("sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}

	config.Timeout, config.ReadTimeout = milliseconds("connectTimeout"), milliseconds("socketTimeout")
	config.MultiStatements = on("allowMultiQueries")
	options := []gomysql.Option{gomysql.EnableCompression(on("useCompression"))}
	for _, assignment := range sqlcore.SplitList(given["sessionVariables"]) {
		name, value, _ := strings.Cut(assignment, "=")
		// The prefix keeps a variable from being taken for one of the driver's own parameters.
		name = strings.TrimSpace(name)
		if !strings.HasPrefix(name, "@") {
			name = "@@" + name
		}
		options = append(options, gomysql.AddParam(name, value))
	}
	if collation := given["connectionCollation"]; strings.HasPrefix(collation, "utf8mb4_") {
		config.Collation = collation
	} else if collation != "" {
		jdbcURL.Warnf("connectionCollation counts only if it is one of utf8mb4")
	}
	if err := config.Apply(options...); err != nil {
		jdbcURL.Failf("%v", err)
	}
}
