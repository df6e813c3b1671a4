package datax

import (
	"fmt"
	"time"

	"github.com/rowhaul/haul"
)

func (l *loader) file(root Param) *File {
	job := root.Get("job").Required()
	// The site's file is left out, since the engine itself notices another zone or notation.
	own := fingerprint(job.Get("content"), root.Get("common"))
	mergeCore(l.doc, l.core)

	setting := job.Get("setting")
	file := &File{DryRun: setting.Get("dryRun").Bool(false)}
	l.engine(&file.Job, setting, root.Get("core"))
	l.settings = l.jobSettings(file.Job.Workers, setting, root.Get("common").Get("column"))
	file.Job.Zone, file.Job.Notation = l.settings.Zone, notation(root.Get("common").Get("column"))
	file.Job.SplitRows = notNegative(setting.Get("splitRows"), 1<<62)
	file.Job.ResumeWithin = time.Duration(notNegative(setting.Get("resumeWithinSeconds"), 1<<32)) * time.Second
	file.Job.SharedTargets = setting.Get("sharedTargets").Bool(false)
	file.Job.RequireEmpty, file.Job.AllowEmpty = setting.Get("requireEmpty").Bool(false), setting.Get("allowEmpty").Bool(false)
	file.Job.Fingerprint = fmt.Sprint(own, " ", l.options.Strict)

	root.Accept("entry")
	job.Accept("jobInfo")
	job.Get("preHandler").Refuse("haul has no plugin hooks")
	job.Get("postHandler").Refuse("haul has no plugin hooks")
	setting.Get("keyVersion").Refuse("keep passwords out of the file with ${env:NAME}")

	content := job.Get("content").Required().List()
	for i, entry := range content {
		stream := haul.Stream{
			Reader: buildPlugin(entry.Get("reader"), builtinReaders(), l.options.Readers),
			Writer: buildPlugin(entry.Get("writer"), builtinWriters(), l.options.Writers),

			Incremental: incremental(entry.Get("incremental")),
			Round:       rounds(entry.Get("writer").Get("parameter")),
		}
		spellMongoDoubles(stream)
		typeMongoCursor(stream, entry.Get("reader"))
		stream.Reader = withWriter(stream.Reader, entry.Get("writer"), stream.Writer)
		for _, transformer := range entry.Get("transformer").List() {
			stream.Transforms = append(stream.Transforms, buildPlugin(transformer, builtinTransformers(), l.options.Transformers))
		}
		if len(content) > 1 {
			stream.Name = fmt.Sprintf("content[%d]", i)
		}
		file.Job.Streams = append(file.Job.Streams, stream)
	}
	file.Unanswered = l.unanswered(job)
	return file
}
