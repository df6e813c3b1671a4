# OceanBase's engine, as its makers ship it for one machine: seekdb, from PyPI.

# shellcheck source=mysqld.bash
source "$scripts/versions/mysqld.bash"

install() {
	pip_install "$home" --no-deps pylibseekdb==1.4.0.post1
	deb_unpack "$home/tools" socat iproute2 mariadb-client-core
}

# It listens on every interface and reports home, so it gets a network of its own, and two relays lead there.
start() {
	local port programs=("$home"/lib/python*/site-packages/pylibseekdb)
	port=$(free_port)
	LD_LIBRARY_PATH=$(deb_libraries "$home/tools"):${programs[0]}
	export LD_LIBRARY_PATH
	local socat=$home/tools/usr/bin/socat
	cat >"$dir/inside.sh" <<-EOF
		PATH=$home/tools/bin:$home/tools/usr/bin:\$PATH
		ip link set lo up
		# It wants a card with an address. Both ends of this one are in here.
		ip link add card type veth peer name end
		ip address add 192.0.2.1/24 dev card
		ip link set card up
		ip link set end up
		$socat -b 262144 UNIX-LISTEN:$dir/socket,fork,unlink-early,backlog=200 TCP:127.0.0.1:2881,nodelay &
		TELEMETRY_ENABLED=false exec ${programs[0]}/seekdb --nodaemon --port 2881 --base-dir $dir/data --parameter datafile_size=256M \\
			--parameter log_disk_size=2G --parameter memory_limit=4G --parameter cpu_count=4
	EOF
	daemon seekdb unshare --map-root-user --net bash -eu "$dir/inside.sh"
	daemon relay "$socat" -b 262144 "TCP-LISTEN:$port,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=200" "UNIX-CONNECT:$dir/socket"
	wait_for "$home/tools/usr/bin/mariadb" --no-defaults -h127.0.0.1 -P"$port" -uroot \
		-e "CREATE USER IF NOT EXISTS haul IDENTIFIED BY 'haul-secret'; GRANT ALL ON *.* TO haul WITH GRANT OPTION"
	publish HAUL_TEST_MYSQL "haul:haul-secret@tcp(127.0.0.1:$port)/"
}

check() {
	# It stages only the loads that ask for it, shows no hidden foreign key, and warns when a generated column rounds.
	local lacks
	lacks=$(any_of CirclesAreLoadedInEachMode RowsMayTradeUniqueValues ARefreshIsResumed AFailureLeavesTheOldRows APollingReaderSeesNoGap \
		AChildIsAddedToWhileItsParentIsRefreshed MySQLDoesNotCascadeToTablesThatTheLoginCannotSee AGeneratedColumnMayRound)
	# Many other tests there need MyISAM, latin1, named locks or InnoDB's list of transactions.
	check_mysql -run "$(any_of MySQLJobsAsPeopleWriteThem LaxSessionChangesNoValue WhatCannotBeVerifiedIsRefusedFirst KeysOfEachKindAreFound \
		ColumnsThatTheDatabaseFillsAreNotCompared StarsGoByNameWhereTheyCan CopiesBetweenStoresVerify APlaceHasOneNameHoweverItIsSpelt \
		ATargetSaysWhatItsStatementsDelete ATargetThatAltersRowsFailsBeforeTheLastStatements)"
}
