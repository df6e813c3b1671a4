// Package datax turns Alibaba DataX job files into haul jobs.
//
//	file, err := datax.Load("orders.json", datax.Options{Vars: map[string]string{"dt": "2025-01-15"}})
//	report, err := haul.Run(ctx, file.Job)
//
// A job file gives DataX's result, unless that result loses, doubles or corrupts data. Loading one
// touches no network, and no file but its own and [Options.Core].
package datax

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/jobjson"
)

// Options is what a job file gets from outside. The zero value works.
type Options struct {
	// Vars gives ${name} and $name, as datax.py's -p "-Dname=value" does.
	Vars map[string]string
	// LookupEnv gives ${env:NAME} and Hadoop's variables. Pass [os.LookupEnv] to use the process's own.
	LookupEnv func(name string) (string, bool)
	// Core is the path of a file such as DataX's conf/core.json. Its settings hold where the job has none.
	Core string
	// Strict gives a job file the Go API's defaults in place of DataX's conventions: warnings are
	// errors, NULL in text is distinct, and the time zone is UTC. A job asks for the same with job.setting.strict.
	Strict bool
	// Legacy is for a job that is under way on Temporal and cannot be edited, having been sent by a
	// release that was lenient by default. It keeps the leniency that it began with.
	Legacy bool
	// Replay is for loading some more rows into the targets of a job that has run. Its writers then add rows, or merge
	// them by key, and delete none. They run no preSql or postSql, and create no table.
	Replay bool
	// Encoding is the job file's own, such as "gbk". The default is UTF-8.
	Encoding string
	// Stdin is what a reader's path "-" stands for. The default is [os.Stdin].
	Stdin io.Reader
	// Stdout is what a writer's path "-" stands for, and where streamwriter prints. The default is [os.Stdout].
	Stdout io.Writer
	// Readers, Writers and Transformers add plugins, or replace built-in ones, by name.
	Readers      map[string]ReaderPlugin
	Writers      map[string]WriterPlugin
	Transformers map[string]TransformerPlugin
}

// File is a loaded job file.
type File struct {
	// Job has one stream for each entry of job.content.
	Job haul.Job
	// DryRun is job.setting.dryRun: the job asks to be planned and not run.
	DryRun   bool
	Warnings []Problem
	// Unanswered lists the keys of job.setting that the job's rows may call for, and that it does not
	// give: errorLimit, onDelimiter and round. Without them, haul stops where DataX goes on.
	Unanswered []string
}

// Problem is a mistake or a doubt, and its place in a job file.
type Problem struct {
	File         string
	Line, Column int
	// Path is the key, as in job.content[0].reader.name.
	Path    string
	Message string
	// Warning says that the problem alone would not stop the job.
	Warning bool
	// Variable names a variable that is not set at this place, if there is one.
	Variable string
}

func (p Problem) Error() string {
	parts := []string{p.File, "", p.Path, p.Message}
	if p.Line > 0 {
		parts[0] = strings.TrimPrefix(fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column), ":")
	}
	if p.Warning {
		parts[1] = "warning"
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Load reads the job file at path. Its error joins a [Problem] for each mistake in the file.
func Load(path string, options Options) (*File, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, jobjson.MaxBytes+1))
	return data, errors.Join(err, f.Close())
}

// Parse is [Load] for a job that is already in memory. The name stands in messages.
func Parse(name string, data []byte, options Options) (*File, error) {
	doc, err := parseDocument(name, data, options)
	if err != nil {
		return nil, err
	}
	core, err := parseCore(options)
	if err != nil {
		return nil, err
	}
	l := newLoader(name, doc, options)
	l.core = core
	if options.Replay {
		l.onlyAdd()
	}
	file := l.file(Param{loader: l, node: doc.Root, near: doc.Root})
	if file.Warnings, err = l.finish(); err != nil {
		return nil, err
	}
	return file, nil
}

func parseDocument(name string, data []byte, options Options) (*jobjson.Document, error) {
	text, err := decode(data, options.Encoding)
	if err != nil {
		return nil, Problem{File: name, Message: err.Error()}
	}
	doc, err := jobjson.Parse(text, options.Vars, options.LookupEnv)
	if syntax, ok := errors.AsType[*jobjson.Error](err); ok {
		return nil, Problem{File: name, Line: syntax.Line, Column: syntax.Column, Path: syntax.Path, Message: syntax.Message, Variable: syntax.Variable}
	}
	return doc, err
}

func decode(data []byte, name string) (string, error) {
	if len(data) > jobjson.MaxBytes {
		return "", fmt.Errorf("the file is larger than the limit of %d MiB", jobjson.MaxBytes>>20)
	}
	var decoder transform.Transformer = transform.Nop
	if name != "" {
		encoding, err := htmlindex.Get(name)
		if err != nil {
			return "", fmt.Errorf("unknown encoding %q", name)
		}
		decoder = encoding.NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), data)
	switch {
	case err != nil:
		return "", err
	case !utf8.Valid(text):
		return "", errors.New("the file is not UTF-8: convert it, or load this job alone with its encoding named, as in --encoding gbk")
	case name != "" && bytes.ContainsRune(text, utf8.RuneError):
		return "", fmt.Errorf("the file is not valid %s; name an encoding only for the files that are in it", name)
	}
	return string(text), nil
}
