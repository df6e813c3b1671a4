# MySQL 5.7 from conda-forge, with the certificates that its packages make.

# shellcheck source=mysqld.bash
source "$scripts/versions/mysqld.bash"

install() { conda_install "$home" 'mysql=5.7'; }

start() {
	"$home/bin/mysqld" --no-defaults --user="$(id -un)" --basedir="$home" --datadir="$dir/data" --initialize-insecure
	"$home/bin/mysql_ssl_rsa_setup" --no-defaults --datadir="$dir/data"
	# Its yaSSL reads only the form of key that OpenSSL wrote before version 3.
	openssl rsa -traditional -in "$dir/data/server-key.pem" -out "$dir/data/server-key.pem"
	start_mysqld data --lc-messages-dir="$home/share/mysql"
	publish HAUL_TEST_MYSQL "haul:haul-secret@tcp(127.0.0.1:$port)/"
	publish HAUL_TEST_MYSQL_CLIENT "$home/bin/mysql"
}

check() {
	local lacks=RowThatBreaksACheck # it parses a CHECK, and forgets it
	# These tests are written in the SQL of MySQL 8, or expect its wording.
	check_mysql -skip "$(any_of MySQLDescribesItsTables KeysThatACollationKeepsApartAreCopied AHiddenColumnIsAcceptedIfTheTableHasIt \
		ColumnsThatLookAtOtherRowsAreReadInOneSplit AnIndexOfAnExpressionTakesNoRowsPlace ASourceThatIsItsOwnEmptiedTargetIsRefused \
		InvisibleColumnsAreCopiedWhereTheyFit AChangeAfterTheMomentBeganFailsTheRun AChangeOfColumnsFailsTheRun ASplitWithOnlyBadRowsIsMarked \
		StatementsThatAreSafeToRepeatAre CreatedTableTakesTextThatUnicodeLacks EachTableThroughSQLiteAndBack \
		NameThatWouldChangeIsRefused MySQLMakesRoomForEveryValue ConstraintsFollowTheirColumns ARenamedKeyIsNotNumberedAnew)|ClosestTypes/sqlite|JobsAsPeopleWriteThem/mysql/a_query_with_WITH"
}
