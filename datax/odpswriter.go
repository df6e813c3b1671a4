package datax

import (
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/java/javadate"
	"github.com/rowhaul/haul/odps"
)

const minODPSBlockMB, maxODPSBlockMB = 8, 512

func odpsWriter(p Param) haul.Writer {
	w := odps.Writer{
		Service: odpsService(p), Table: strings.TrimSpace(p.Get("table").Required().Text("")), Columns: p.Get("column").Required().Texts(),
		Partition: odpsPartition(p), PartitionValue: odpsPartitionValue(p.Get("partitionColumnMapping"), p.Settings().Zone),
		Round: !p.Settings().Strict, Exact: true, // states know the job by the first; round reaches the writer through its stream
		EmptyAsNull: p.Get("emptyAsNull").Bool(false),
		Before:      p.Get("preSql").Texts(), After: p.Get("postSql").Texts(),
	}
	if p.Get("truncate").Required().Bool(false) {
		w.Mode = odps.Overwrite
	}
	blockSize, timeout := p.Get("blockSizeInMB"), p.Get("writeTimeoutInMs")
	if blockSize.Int(0) > maxODPSBlockMB {
		blockSize.Failf("must be at most %d", maxODPSBlockMB)
	}
	w.BlockBytes = max(blockSize.Int(64), minODPSBlockMB) << 20
	w.Timeout = time.Duration(min(max(timeout.Int(0), 0), (24*time.Hour).Milliseconds())) * time.Millisecond

	if rule := p.Get("overLengthRule"); rule.Choice("keepOn", "keepOn", "truncate", "setNull") != "keepOn" {
		rule.Refuse("a value over the project's limit is a bad row; shorten it with a transformer")
	}
	// Every load is compressed and commits once, and "column" tells whether it is dynamic.
	p.Accept("isCompress", "consistencyCommit", "supportDynamicPartition", "dynamicPartitionMemUsageFlushIntervalInMinute",
		"maxFieldLength", "maxOdpsFieldLength", "enableOverLengthOutput", "maxOverLengthOutputCount")
	return w
}

func odpsPartition(p Param) string {
	partition, custom := p.Get("partition").Text(""), p.Get("customPartitionColumns")
	p.Accept("customPartitionFunctions") // DataX applies none of them
	if !strings.EqualFold(p.Get("partitionFormatType").Text(""), "custom") || !p.Get("supportDynamicPartition").Bool(false) {
		return strings.TrimSpace(partition)
	}
	var levels []string
	for _, level := range custom.Required().List() {
		level.Get("category").Choice("constant", "constant", "eventTime")
		level.Accept("type", "comment", "value")
		levels = append(levels, level.Get("name").Required().Text("")+"="+level.Get("valueMode").Required().Text(""))
	}
	return strings.Join(levels, ",")
}

// partitionDate is how one level's dates are spelt. from is for those that come as text.
type partitionDate struct{ from, to *javadate.Pattern }

// odpsPartitionValue spells dates as DataX does: by a mapping, in GMT+8 whatever the job's zone, or else as milliseconds.
func odpsPartitionValue(mappings Param, zone *time.Location) func(string, haul.Value) (haul.Value, error) {
	compile := func(p Param) *javadate.Pattern {
		if !p.Present() {
			return nil
		}
		pattern, err := javadate.Compile(p.Text(""))
		if err != nil {
			p.Failf("%v", err)
		}
		return pattern
	}
	dates := map[string]partitionDate{}
	for _, m := range mappings.List() {
		dates[strings.ToLower(m.Get("name").Required().Text(""))] = partitionDate{compile(m.Get("srcDateFormat")), compile(m.Get("dateFormat"))}
	}
	beijing := time.FixedZone("GMT+8", 8*60*60)
	return func(column string, v haul.Value) (_ haul.Value, err error) {
		date, kind := dates[strings.ToLower(column)], v.Kind()
		isDate := kind == haul.KindDate || kind == haul.KindDateTime || kind == haul.KindInstant
		var at time.Time
		switch {
		case date.to == nil && isDate:
			return v.Convert(haul.KindLong, zone)
		case date.to == nil || !isDate && kind != haul.KindString:
			return v, nil
		case isDate:
			at, err = v.In(beijing).Time()
		case date.from != nil:
			at, err = date.from.Parse(v.String(), beijing)
		default:
			if v, err = v.Convert(haul.KindDateTime, beijing); err == nil {
				at, err = v.Time()
			}
		}
		return haul.RawString(date.to.Append(nil, at)), err
	}
}
