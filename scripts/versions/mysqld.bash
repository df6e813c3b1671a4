# What the scripts for MySQL's versions share.

# start_mysqld NAME OPTION... starts a server on the data in $dir/NAME, which it makes if need be, and sets $port.
start_mysqld() {
	port=$(free_port)
	local server=("$home/bin/mysqld" --no-defaults --user="$(id -un)" --basedir="$home" --datadir="$dir/$1")
	[[ -d $dir/$1 ]] || "${server[@]}" --initialize-insecure
	printf '%s;\n' "SET sql_log_bin = 0" "CREATE USER IF NOT EXISTS haul@'%' IDENTIFIED BY 'haul-secret'" \
		"GRANT ALL ON *.* TO haul@'%' WITH GRANT OPTION" >"$dir/init.sql"
	daemon "$1" "${server[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$dir/$1.socket" --loose-mysqlx=OFF \
		--innodb-buffer-pool-size=512M --max-connections=500 --init-file="$dir/init.sql" "${@:2}"
	wait_for run_sql "$port" 'SELECT 1'
}

run_sql() { "$home/bin/mysql" --no-defaults -h127.0.0.1 -P"$1" -uhaul -phaul-secret -e "$2"; }

# start_pair OPTION... starts a primary with GTIDs, and a read-only replica of it.
start_pair() {
	local primary options=(--gtid-mode=ON --enforce-gtid-consistency=ON --log-bin-trust-function-creators=ON "$@")
	start_mysqld primary --server-id=1 "${options[@]}"
	primary=$port
	start_mysqld replica --server-id=2 --skip-log-replica-updates --innodb-flush-log-at-trx-commit=0 "${options[@]}"
	run_sql "$port" "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = $primary, SOURCE_USER = 'haul',
		SOURCE_PASSWORD = 'haul-secret', SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1, REQUIRE_TABLE_PRIMARY_KEY_CHECK = OFF; START REPLICA; SET GLOBAL super_read_only = ON"
	publish HAUL_TEST_MYSQL "haul:haul-secret@tcp(127.0.0.1:$primary)/"
	publish HAUL_TEST_MYSQL_REPLICA "127.0.0.1:$port"
	publish HAUL_TEST_MYSQL_CLIENT "$home/bin/mysql"
}

# check_mysql [FLAG...] runs the tests of package mysql and of the write modes, but those in `lacks`. With flags, it goes on to the packages that share its code.
check_mysql() {
	: "${HAUL_TEST_MYSQL:?}"
	unset HAUL_TEST_REQUIRED
	go test -count=1 -timeout 20m -skip "${lacks:-}" ./mysql ./internal/test/refresh ./internal/test/mirror
	(($# == 0)) || go test -count=1 -timeout 20m "$@" ./sqldb ./internal/store/sqlcore ./datax
}

# any_of NAME... prints a pattern for those tests.
any_of() { (IFS='|' && echo "^Test($*)\$"); }

# check_pair goes first, while the replica is not behind.
check_pair() { HAUL_TEST_REQUIRED=1 go test -count=1 -tags versions -run '^TestInProduction' ./mysql; }
