# The tests of the PostgreSQL store, each through a PgBouncer in transaction mode that is searched for leftovers.

beside='postgres pgbouncer'

install() { mkdir "$home"; }

start() { publish HAUL_TEST_POOLED 1; }

# Those that are left out count allocations, or prepare statements of their own.
check() { go test -count=1 -skip 'CostNoAllocation|ReturnsToAPgxPool|Pooler' ./postgres ./internal/test/refresh ./internal/test/mirror; }
