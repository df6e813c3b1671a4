package mysql

import (
	"bytes"
	"context"
	"database/sql"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// Reading overrides the user's session where the loader does.
func (d writeDialect) Reading() sqlcore.ReadDialect {
	settings := "SET autocommit = 1"
	if !d.wallClock {
		settings += ", time_zone = '+00:00'"
	}
	d.session = append(slices.Clone(d.session), settings)
	return readDialect{dialect: d.dialect, met: new(met)}
}

func (writeDialect) BadLiteral(err error) bool {
	number := errorNumber(err)
	return rowsFault(err) || number == errWrongValue || number == errMixedPair || number == errMixedThree || number == errMixedMany
}

func (d writeDialect) Storages(ctx context.Context, conn *sql.Conn, target sqlcore.Table, columns []sqlcore.Field, schema haul.Schema, env haul.Env) (storages []sqlcore.Storage, err error) {
	l, task := &loader{writeDialect: d, infile: true}, table.QuietTask(env)
	task.Schema = schema
	if d.wallClock {
		if l.zone, err = learnZone(ctx, conn, columns); err != nil {
			return nil, err
		}
	}
	fields, err := d.newFields(ctx, conn, target, columns)
	if err != nil {
		return nil, err
	}
	for i := range fields {
		f := &fields[i]
		storage := sqlcore.Storage{Searchable: slices.Contains([]string{"enum", "bit", "timestamp", "inet4", "inet6"}, f.name)}
		storage.Kind, storage.Normalize = f.kind, sqlcore.Chain(f.arrayToJSON, f.normalize(d.servers.of(conn).Before("8")))
		storage.Encode = func(v haul.Value) (haul.Value, error) { return l.encoded(f, v, task) }
		switch {
		case f.name == "timestamp" && d.wallClock:
			// It is read back in the session's zone, which need not be the source's.
			storage.Once = true
		case f.kind == haul.KindLong && (f.Source.Kind == haul.KindDouble || f.Source.Kind == haul.KindNull):
			storage.OwnConversion = true // a large double is stored as the digits that it prints
		case !d.round.Rounds(&env):
		case f.name == "decimal":
			storage.Fits = table.FitsScale(schema[f.Position], f.scale)
		case f.kind == haul.KindDecimal:
			storage.Fits = table.FitsScale(schema[f.Position], 0)
		case f.kind == haul.KindDouble && f.size > 0:
			storage.Fits = table.FitsNone
		case f.kind > haul.KindDate:
			storage.Fits = table.FitsTick(f.tick())
		}
		if f.takesInvalidDates() && f.Source.Native.Type != f.Type && storage.Fits == nil {
			storage.Fits = func(haul.Value) bool { return true } // so that Encode respells them
		}
		storages = append(storages, storage)
	}
	return storages, nil
}

// encoded returns the value that the server is sent for v.
func (l *loader) encoded(f *field, v haul.Value, task *haul.Task) (haul.Value, error) {
	if f.kind >= haul.KindDate && f.isInvalidDate(v) {
		text, err := f.invalidDate(v)
		return haul.String(text), err
	}
	if f.name == "timestamp" && l.wallClock && !v.IsNull() {
		v, err := task.Notation.Apply(v, f.kind, task.Zone)
		if err != nil {
			return v, err
		}
		moment, err := l.timestamp(f, v, task)
		return l.zone.reading(moment), err
	}
	text, err := l.appendValue(nil, f, v, task)
	switch {
	case err != nil, f.kind == haul.KindString, f.kind == haul.KindBytes:
		return v, err
	case string(text) == `\N`:
		return haul.Null(), nil
	case f.name == "bit":
		bits, _ := new(big.Int).SetString("0"+string(text), 16) // it was spelt in hexadecimal
		text = bits.Append(nil, 10)
	}
	return haul.Parse(f.kind, text, nil)
}

// normalize returns what the server does to a value without a warning, if anything.
func (f *field) normalize(before8 bool) func(haul.Value) haul.Value {
	switch f.name {
	case "char":
		return table.TrimPadding
	case "binary":
		return func(v haul.Value) haul.Value {
			if missing := f.size - len(v.Raw()); missing > 0 {
				return haul.Bytes(slices.Concat(v.Raw(), make([]byte, missing)))
			}
			return v
		}
	case "float":
		return table.AsFloat32
	case "double":
		if f.size > 0 {
			return f.normalizeFixed
		}
	case "json":
		if before8 {
			return table.SortedJSON(func(text string) string { return asWhole(jsonNumber(text)) })
		}
		return table.SortedJSON(jsonNumber)
	case "enum", "set":
		return f.normalizeMembers()
	case "uuid":
		return table.PlainUUID
	case "inet4", "inet6":
		return func(v haul.Value) haul.Value {
			address, err := netip.ParseAddr(v.String())
			if err != nil {
				return v
			}
			if f.name == "inet6" {
				address = netip.AddrFrom16(address.As16())
			}
			return haul.String(address.String())
		}
	}
	return nil
}

// normalizeFixed allows for the server's rounding of a DOUBLE(10,2) in binary, which may end a bit off.
func (f *field) normalizeFixed(v haul.Value) haul.Value {
	x, _ := v.Double()                                                      // it is a double, so there is no error
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', f.scale, 64), 64) // strconv reads what it wrote
	return haul.Double(x)
}

// jsonNumber keeps an integer of 64 bits, and of any other number the nearest double that the server can read.
func jsonNumber(text string) string {
	if n, ok := new(big.Int).SetString(text, 10); ok && (n.IsInt64() || n.IsUint64()) {
		return n.String()
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil {
		_, x = appendDouble(nil, x)
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	return text
}

// asWhole spells 1.0 as 1, as MySQL 5.7 does.
func asWhole(text string) string {
	if x, err := strconv.ParseFloat(text, 64); err == nil && x == math.Trunc(x) && math.Abs(x) < 1e15 {
		return strconv.FormatInt(int64(x), 10)
	}
	return text
}

var (
	memberPattern   = regexp.MustCompile(`'((?:[^']|'')*)'`)
	memberUnescaper = strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// normalizeMembers spells the members of an ENUM or SET as the column does, and puts a set in order.
func (f *field) normalizeMembers() func(haul.Value) haul.Value {
	members := map[string]string{}
	matches := memberPattern.FindAllStringSubmatch(f.Type, -1)
	for _, spell := range []func(string) string{strings.ToLower, strings.Clone} { // an exact match wins
		for _, match := range slices.Backward(matches) {
			member := memberUnescaper.Replace(match[1])
			members[spell(member)] = member
		}
	}
	find := func(text string) string {
		if member, found := members[text]; found {
			return member
		}
		if member, found := members[strings.ToLower(text)]; found {
			return member
		}
		return text
	}
	return func(v haul.Value) haul.Value {
		text := string(bytes.TrimRight(v.Raw(), " "))
		if f.name == "enum" {
			return haul.String(find(text))
		}
		parts := strings.Split(text, ",")
		for i, part := range parts {
			parts[i] = find(strings.TrimRight(part, " "))
		}
		slices.Sort(parts)
		return haul.String(strings.Join(slices.Compact(parts), ","))
	}
}
