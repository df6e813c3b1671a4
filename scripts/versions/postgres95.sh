# PostgreSQL 9.5 from conda-forge.

version=9.5
lacks='PostgresDescribesItsTables|LoginCannotSee|HasTheNativeTypes|EveryTypeVerifies|CouldNotFindAgain|ParallelSplitsAreKeptApart|OnlyTheTargetFindsEqual|EachFieldAdds|NegativeScale|UpsertKeepsKeysApart'
lacks+='|SequencesMoveOn|ACrashEmpties|AnAlterThatWaits|ATargetThatAltersRows|Partition|ACancelled|FrozenConnectionIsNoticed|StatementsHaveOneSession|StandardDialectConforms/#01'
source "$scripts/versions/postgres.bash"
