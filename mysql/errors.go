package mysql

import (
	"errors"
	"regexp"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/rowhaul/haul"
)

// The server's numbers for errors and warnings.
const (
	errTooManyConnections = 1040
	errDatabaseAccess     = 1044
	errServerShutdown     = 1053
	errDuplicate          = 1062
	errSyntax             = 1064
	errNoSession          = 1094
	errUnknown            = 1105
	errTableAccess        = 1142
	errColumnAccess       = 1143
	errNoTable            = 1146
	errNetRead            = 1158
	errNetReadTimeout     = 1159
	errNetWrite           = 1160
	errNetWriteTimeout    = 1161
	errLockWaitTimeout    = 1205
	errDeadlock           = 1213
	errSpecificAccess     = 1227
	errNotSupported       = 1235
	errMixedPair          = 1267 // of collations
	errMixedThree         = 1270
	errMixedMany          = 1271
	errDeprecated         = 1287
	errTruncatedValue     = 1292
	errNoFunction         = 1305
	errQueryInterrupted   = 1317
	errNoDefault          = 1364
	errAutoIncrementLock  = 1467 // what a deadlock on the AUTO-INC lock is reported as
	errWrongValue         = 1525
	errUnsafeForBinlog    = 1592
	errDeprecatedForGood  = 1681
	errConcurrentDDL      = 1684
	errConnectionKilled   = 1927
	errIdleTooLong        = 4031
	errSolidified         = 5540 // OceanBase computes a column under the sql_mode that it was made with
	errTiDBRetry          = 8022
	errTiDBSchemaChanged  = 8028
	errTiDBConflict       = 9007
)

// errorNumber is zero for an error that is not the server's.
func errorNumber(err error) uint16 {
	if answer, ok := errors.AsType[*gomysql.MySQLError](err); ok {
		return answer.Number
	}
	return 0
}

// rowsFault reports whether an error is about a row's values, and not the server, the table or the user.
func rowsFault(err error) bool {
	answer, ok := errors.AsType[*gomysql.MySQLError](err)
	if !ok {
		return false
	}
	switch answer.Number {
	case 1265, // data truncated
		1300,       // not in the character set
		1366,       // incorrect value
		1526, 1748, // no partition for the value
		1644,       // refused by a trigger
		3105, 3157, // bad generated value, JSON too deep
		3143,       // a DECIMAL in JSON under a key that MySQL 5.7 cannot name
		3643,       // wrong SRID
		3819,       // CHECK constraint
		3854, 3988: // no conversion to the character set
		return true
	}
	// The standard's classes for bad data and for violated constraints.
	class := string(answer.SQLState[:2])
	return class == "22" || class == "23"
}

var (
	// A column is named as 'name', 'table.name', `database`.`table`.`name` or '"database"."table"."name"'.
	columnInMessage = regexp.MustCompile("(?i)column (?:'([^']+)'|(?:`[^`]*`\\.)*`([^`]+)`)")
	rowInMessage    = regexp.MustCompile(` at row \d+$`)
)

// badRow makes a reason of the server's complaint. Its row number counts within one statement, and would mislead.
func (l *loader) badRow(err error) error {
	answer, ok := errors.AsType[*gomysql.MySQLError](err)
	if !ok {
		return haul.BadRow("", err)
	}
	reason := *answer
	reason.Message = rowInMessage.ReplaceAllString(answer.Message, "")
	if match := columnInMessage.FindStringSubmatch(reason.Message); match != nil {
		named := match[1] + match[2]
		for _, f := range l.fields {
			if named == f.Name || strings.HasSuffix(named, "."+f.Name) || strings.HasSuffix(named, `."`+f.Name+`"`) {
				return haul.BadRow(f.Name, &reason)
			}
		}
	}
	return haul.BadRow("", &reason)
}
