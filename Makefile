# Packages whose concurrency is haul's own. The others would spend minutes in the race detector's
# copy of their drivers.
ENGINE := . ./connector/... ./internal/engine ./internal/pipe ./reader ./writer ./haultest ./file/...
# From this Go on, MySQL's driver hands over cells without allocating.
NEW_GO := GOTOOLCHAIN=go1.27.5

.PHONY: test test-with-servers test-versions lint chaos histories upgrade bench dist

test: lint
	scripts/servers.sh run $(MAKE) test-with-servers
	$(NEW_GO) scripts/test-install.sh

test-with-servers:
	go test -count=1 -p 2 -timeout 20m ./...
	go test -count=1 -race $(ENGINE)
	$(NEW_GO) go vet ./mysql
	$(NEW_GO) go test -count=1 -run 'ReaderConforms|EveryType|Zone|ZeroDates|MidResult|Cells' ./mysql

test-versions:
	scripts/versions.sh $(VERSIONS)

lint:
	scripts/lint.sh
	scripts/api.sh

dist:
	$(NEW_GO) scripts/dist.sh linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

chaos: histories
	HAUL_TEST_REQUIRED=1 HAUL_SERVERS="mysql mariadb postgres clickhouse mongo hdfs ftp" scripts/servers.sh run \
		go test -C internal/test/chaos -timeout 2h -full $(CHAOS)

histories:
	go test -C internal/test/history -timeout 4h -histories 10000 $(HISTORIES)

upgrade:
	HAUL_TEST_REQUIRED=1 HAUL_SERVERS="mysql mariadb postgres clickhouse mongo hdfs ftp" scripts/servers.sh run scripts/upgrade.sh

bench:
	eval "$$(scripts/peers.sh)" && HAUL_SERVERS="$${HAUL_SERVERS:-mysql postgres hdfs clickhouse mongo pyarrow}" scripts/servers.sh run env $(NEW_GO) go run ./bench $(BENCH)
