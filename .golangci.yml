version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, revive, rowserrcheck, unconvert, usetesting]
  settings:
    errcheck:
      # Closing what was only read cannot lose data. Writers' Close is still checked.
      exclude-functions: [(net.Conn).Close, (*database/sql.Rows).Close, (*database/sql.Stmt).Close, (io.ReadCloser).Close]
    misspell:
      ignore-rules: [doub] # by which SQLite knows a DOUBLE
  exclusions:
    generated: strict
formatters:
  enable: [gofmt]
