package datax

import (
	"slices"

	"github.com/rowhaul/haul/internal/jobjson"
)

// parseCore reads the site's file, if there is one.
func parseCore(options Options) (*jobjson.Document, error) {
	if options.Core == "" {
		return nil, nil //nolint:nilnil // most jobs have none
	}
	data, err := readFile(options.Core)
	if err != nil {
		return nil, err
	}
	options.Encoding = ""
	core, err := parseDocument(options.Core, data, options)
	if err != nil {
		return nil, err
	}
	if core.Root.Kind != jobjson.Object || descend(core.Root, "job", "content") != nil {
		return nil, Problem{File: options.Core, Message: "must be an object of settings for all jobs, without job.content"}
	}
	// DataX's own file names its default zone. That is no choice of the site's, and must not undo Strict.
	if zone := descend(core.Root, "common", "column", "timeZone"); zone != nil && zone.Text == dataxZone {
		zone.Parent.Children = slices.DeleteFunc(zone.Parent.Children, func(n *jobjson.Node) bool { return n == zone })
	}
	return core, nil
}

func descend(node *jobjson.Node, keys ...string) *jobjson.Node {
	for _, key := range keys {
		node = member(node, key)
		if node == nil {
			return nil
		}
	}
	return node
}

// mergeCore moves into the job what only the site's file has.
func mergeCore(doc, core *jobjson.Document) {
	if core != nil && doc.Root.Kind == jobjson.Object {
		doc.Unset, doc.Repeated = append(doc.Unset, core.Unset...), append(doc.Repeated, core.Repeated...)
		mergeObject(doc.Root, core.Root)
	}
}

func mergeObject(job, site *jobjson.Node) {
	for _, offered := range site.Children {
		switch own := member(job, offered.Key); {
		case own == nil:
			job.Children, offered.Parent = append(job.Children, offered), job
		case !(Param{node: own}).Present():
			job.Children[slices.Index(job.Children, own)], offered.Parent = offered, job
		case own.Key == "errorLimit": // the site's record would override the job's percentage
			if !slices.ContainsFunc(own.Children, func(n *jobjson.Node) bool { return Param{node: n}.Present() }) {
				mergeObject(own, offered)
			}
		case own.Kind == jobjson.Object && offered.Kind == jobjson.Object:
			mergeObject(own, offered)
		}
	}
}
