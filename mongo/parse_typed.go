package mongo

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
)

// scalarType is the type that a shell function of one argument makes, or its Extended JSON key marks.
func scalarType(name string) bson.Type {
	switch name {
	case "ObjectId", "ObjectID", "$oid":
		return bson.TypeObjectID
	case "ISODate", "Date", "$date":
		return bson.TypeDateTime
	case "NumberInt", "Int32", "$numberInt":
		return bson.TypeInt32
	case "NumberLong", "Long", "$numberLong":
		return bson.TypeInt64
	case "Double", "$numberDouble":
		return bson.TypeDouble
	case "NumberDecimal", "Decimal128", "$numberDecimal":
		return bson.TypeDecimal128
	}
	return 0
}

// marksType reports whether an object that begins with this key stands for one value in Extended JSON.
func marksType(key []byte) bool {
	switch string(key) {
	case "$binary", "$uuid", "$timestamp", "$regularExpression", "$minKey", "$maxKey", "$undefined", "$symbol", "$code", "$dbPointer":
		return true
	}
	return len(key) > 0 && key[0] == '$' && scalarType(string(key)) != 0
}

// unwrap replaces the object at out[start:], if it is such as {"$oid": "..."}, by what it stands for.
func (p *parser) unwrap(start int) (bsoncore.Type, error) {
	object := p.out[start:]
	key, inner, rest := cutElement(object[4:])
	if !marksType(key) {
		return bsoncore.TypeEmbeddedDocument, nil
	}
	typ := scalarType(string(key))
	var v haul.Value
	switch {
	case typ == 0:
		return p.unwrapRare(start, formOf(string(key) == "$code"))
	case len(rest) > 1:
		return 0, fmt.Errorf("%s must be the only key of its object", key)
	case inner.Type == bsoncore.TypeString:
		v = haul.RawString(stringBytes(inner))
	case inner.Type != bsoncore.TypeInt32 && inner.Type != bsoncore.TypeInt64:
		return 0, fmt.Errorf("%s takes a string or an integer", key)
	case typ == bson.TypeDateTime: // in any year
		p.out = bsoncore.AppendDateTime(p.out[:start], inner.AsInt64())
		return bsoncore.TypeDateTime, nil
	default:
		v = haul.Long(inner.AsInt64())
	}
	end := len(p.out)
	made, err := p.scalar(v, typ)
	p.out = slices.Delete(p.out, start, end)
	return made, err
}

func (p *parser) unwrapRare(start int, form spelling) (bsoncore.Type, error) {
	text, err := appendContainer([]byte(`{"v":`), bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: p.out[start:]}, form)
	if err != nil {
		return 0, err
	}
	var wrapped bson.Raw
	if err := bson.UnmarshalExtJSON(append(text, '}'), false, &wrapped); err != nil {
		return 0, err
	}
	v := wrapped.Lookup("v")
	p.out = append(p.out[:start], v.Value...)
	return bsoncore.Type(v.Type), nil
}

// scalar is convert, except that a decimal keeps its very spelling, exponent and NaN included.
func (p *parser) scalar(v haul.Value, typ bson.Type) (_ bsoncore.Type, err error) {
	if typ != bson.TypeDecimal128 {
		return p.convert(v, typ)
	}
	p.out, err = parseDecimal128(p.out, v.String())
	return bsoncore.TypeDecimal128, err
}

// call reads the rest of a shell function's call.
func (p *parser) call(name string) (bsoncore.Type, error) {
	switch name {
	case "new":
		name = string(p.word())
	case "Date":
		return 0, errors.New("the shell's Date() gives a string: write new Date() or ISODate()")
	}
	args, quoted, err := p.arguments(name)
	if err != nil {
		return 0, err
	}
	switch typ := scalarType(name); {
	case name == "MinKey" && len(args) == 0:
		return bsoncore.TypeMinKey, nil
	case name == "MaxKey" && len(args) == 0:
		return bsoncore.TypeMaxKey, nil
	case typ == bson.TypeDateTime && !quoted:
		return bsoncore.TypeDateTime, p.appendDate(args)
	case typ != 0 && len(args) == 1:
		return p.scalar(haul.String(args[0]), typ)
	case name == "RegExp" && (len(args) == 1 || len(args) == 2):
		return bsoncore.TypeRegex, p.appendRegex(args[0], strings.Join(args[1:], ""))
	case name == "UUID" && len(args) == 1:
		id, err := uuid.Parse(args[0])
		p.out = bsoncore.AppendBinary(p.out, bson.TypeBinaryUUID, id[:])
		return bsoncore.TypeBinary, err
	case name == "BinData" && len(args) == 2:
		subtype, subtypeErr := strconv.ParseUint(args[0], 10, 8)
		data, err := base64.StdEncoding.DecodeString(args[1])
		p.out = bsoncore.AppendBinary(p.out, byte(subtype), data)
		return bsoncore.TypeBinary, errors.Join(subtypeErr, err)
	case name == "Timestamp" && len(args) == 2:
		seconds, secondsErr := strconv.ParseUint(args[0], 10, 32)
		count, err := strconv.ParseUint(args[1], 10, 32)
		p.out = bsoncore.AppendTimestamp(p.out, uint32(seconds), uint32(count))
		return bsoncore.TypeTimestamp, errors.Join(secondsErr, err)
	}
	return 0, fmt.Errorf("%.64q is not a known function of %d arguments", name, len(args))
}

// arguments reads strings and numbers in parentheses, as text, and tells if any was in quotes.
func (p *parser) arguments(name string) (args []string, quoted bool, _ error) {
	if !p.take('(') {
		if name == "MinKey" || name == "MaxKey" {
			return nil, false, nil
		}
		return nil, false, fmt.Errorf("%.64q is not a value: text needs quotes", name)
	}
	for !p.take(')') {
		start := len(p.out)
		if p.atQuote() {
			quoted = true
			if err := p.quoted(); err != nil {
				return nil, false, err
			}
		} else if p.out = append(p.out, p.word()...); len(p.out) == start {
			return nil, false, p.expected("a string or a number")
		}
		args, p.out = append(args, string(p.out[start:])), p.out[:start]
		if !p.take(',') && p.peek() != ')' {
			return nil, false, p.expected("a comma or )")
		}
	}
	return args, quoted, nil
}

// appendDate takes nothing for now, milliseconds since 1970, or a year, a month from 0, and so on.
// A part past its range carries over, as in JavaScript.
func (p *parser) appendDate(args []string) error {
	parts := [7]int64{2: 1}
	if len(args) > len(parts) {
		return fmt.Errorf("a date has at most %d parts", len(parts))
	}
	for i, arg := range args {
		var err error
		if parts[i], err = strconv.ParseInt(arg, 10, 64); err != nil || len(args) > 1 && (parts[i] < -1e6 || parts[i] > 1e6) {
			return fmt.Errorf("%.64q is not a part of a date", arg)
		}
	}
	millis := parts[0]
	if len(args) == 0 {
		millis = time.Now().UnixMilli()
	} else if len(args) > 1 {
		millis = parts[6] + time.Date(int(parts[0]), time.Month(parts[1]+1), int(parts[2]), int(parts[3]), int(parts[4]), int(parts[5]), 0, time.UTC).UnixMilli()
	}
	p.out = bsoncore.AppendDateTime(p.out, millis)
	return nil
}

func (p *parser) appendRegex(pattern, flags string) error {
	switch {
	case strings.ContainsRune(pattern, 0):
		return errors.New("a regular expression cannot hold the character NUL")
	case strings.Trim(flags, "imsux") != "":
		return fmt.Errorf("the flags of a regular expression are i, m, s, u and x, not %.16q", flags)
	}
	sorted := []byte(flags)
	slices.Sort(sorted)
	p.out = bsoncore.AppendRegex(p.out, pattern, string(sorted))
	return nil
}
