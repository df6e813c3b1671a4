package datax

import (
	"regexp"
	"strings"

	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/parquet"
)

// parquetReadFormat maps hdfsreader's Parquet settings.
func parquetReadFormat(p Param) format.Reader {
	if schema := p.Get("parquetSchema"); schema.Present() {
		schema.Warnf("is not used: each file's own schema is")
	}
	p.Accept("printNullValueException")
	return parquet.Format{Timestamps: parquetTimestamps(p)}
}

// parquetWriteFormat maps a writer's Parquet settings.
func parquetWriteFormat(p Param, columns []hiveColumn) parquet.Format {
	f := parquet.Format{Timestamps: parquetTimestamps(p), Calendar: fileCalendar(p)}
	fallback := "none"
	if p.Settings().Strict || len(columns) == 0 {
		fallback = "snappy"
	}
	codec := p.Get("compress").Choice(fallback, "none", "uncompressed", "snappy", "gzip", "zstd", "lz4", "lz4_raw", "brotli")
	f.Compression = parquet.Compression(strings.NewReplacer("uncompressed", "none", "_raw", "").Replace(codec))

	for _, c := range columns {
		if strings.EqualFold(strings.TrimSpace(c.typeName), "decimal") {
			c.typeName = "decimal(10,2)" // as in DataX, and unlike Hive
		}
		f.Columns = append(f.Columns, parquet.Column{Name: c.name, Type: c.typeName})
	}
	if schema := p.Get("parquetSchema"); schema.Present() {
		f.Columns = parquetColumns(schema)
	}

	p.Accept("nullFormat") // Parquet has NULLs of its own
	// Values are always converted by their type.
	raw, mode := p.Get("useRawDataTransf").Bool(true), p.Get("dataxParquetMode").Choice("columns", "columns", "fields")
	if pattern := p.Get("dateFormat"); !raw || mode == "fields" {
		pattern.Refuse("a date in a string column is written as yyyy-MM-dd HH:mm:ss")
	} else if pattern.Present() {
		pattern.Warnf("has no effect on Parquet, as in DataX")
	}
	if err := f.Check(nil); err != nil {
		p.Failf("%v", err)
	}
	return f
}

func parquetTimestamps(p Param) parquet.Timestamps {
	if p.Get("parquetUtcTimestamp").Bool(false) {
		return parquet.Int96WallClock
	}
	return parquet.Int96Instant
}

var (
	parquetMessage = regexp.MustCompile(`(?is)^\s*message\s+[^\s{]+\s*\{(.*)\}\s*$`)
	parquetField   = regexp.MustCompile(`(?is)^(optional|required)\s+(\w+)\s*(?:\(\s*\d+\s*\))?\s*([^\s(){}]+)\s*(\(.*\))?$`)

	// parquetTypes gives the Hive type for a physical type and its annotation.
	parquetTypes = map[string]string{
		"boolean": "boolean", "float": "float", "double": "double", "int96": "timestamp",
		"binary": "binary", "binary(utf8)": "string", "binary(string)": "string",
		"int32": "int", "int32(int_32)": "int", "int32(int_16)": "smallint", "int32(int_8)": "tinyint", "int32(date)": "date",
		"int64": "bigint", "int64(int_64)": "bigint",
	}
)

// parquetColumns reads a message of primitive fields, such as "message m { optional int64 id; }".
func parquetColumns(p Param) (columns []parquet.Column) {
	message := parquetMessage.FindStringSubmatch(p.Text(""))
	if message == nil {
		p.Failf("must be a Parquet message, such as: message m { optional int64 id; }")
		return nil
	}
	for text := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(message[1]), ";"), ";") {
		text = strings.TrimSpace(text)
		field := parquetField.FindStringSubmatch(text)
		if field == nil {
			p.Failf("not supported: %.60q is not an optional or required primitive field", text)
			return nil
		}
		annotation := strings.ToLower(strings.Join(strings.Fields(field[4]), ""))
		hive, known := parquetTypes[strings.ToLower(field[2])+annotation]
		if strings.HasPrefix(annotation, "(decimal(") {
			hive, known = annotation[1:len(annotation)-1], true
		}
		if !known {
			p.Failf("not supported: the type of %.60q cannot be written", text)
		}
		columns = append(columns, parquet.Column{Name: field[3], Type: hive, NotNull: strings.EqualFold(field[1], "required")})
	}
	return columns
}
