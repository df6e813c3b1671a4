package file

import (
	"fmt"
	"path"
	"slices"

	"github.com/rowhaul/haul/format"
)

func urlOf(system System, name string) string {
	if system == nil {
		system = Local{}
	}
	if namer, ok := system.(Namer); ok {
		return namer.URL(path.Clean(name))
	}
	return path.Clean(name)
}

func formatIdentity(f any) string {
	if f, ok := f.(format.Identifier); ok {
		return f.Identity()
	}
	return ""
}

func (r Reader) identity() string {
	var urls []string
	for _, name := range r.Paths {
		urls = append(urls, urlOf(r.FS, name))
	}
	slices.Sort(urls)
	identity := fmt.Appendf(nil, "files %q format %q", urls, formatIdentity(r.Format))
	for _, c := range r.Columns {
		identity = fmt.Appendf(identity, " column %q %d %s %q %t", c.Name, c.Index, c.Kind, c.Pattern, []bool{c.Optional, c.Partition, c.Base64, c.KeepDigits})
		if c.Constant != nil {
			identity = fmt.Appendf(identity, " constant %s %q", c.Constant.Kind(), c.Constant.String())
		}
		if c.Null != nil {
			identity = fmt.Appendf(identity, " null %q", *c.Null)
		}
	}
	if r.AsTable {
		identity = append(identity, " as a table"...)
	}
	return string(identity)
}

func (w Writer) identity() string {
	identity := fmt.Sprintf("files %q name %q extension %q mode %d format %q names %q",
		urlOf(w.FS, w.Dir), w.Name, w.Extension, w.Mode, formatIdentity(w.Format), w.Names)
	if w.Single {
		identity += " single"
	}
	for _, p := range w.Partitions {
		identity += fmt.Sprintf(" partition %q", []string{p.Name, p.From, p.Pattern, p.Type})
	}
	return identity
}
