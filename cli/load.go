package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rowhaul/haul/datax"
)

// loadFlags are the flags of every command that reads job files.
type loadFlags struct {
	params   []string
	strict   bool
	encoding string
	core     string
}

func (f *loadFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVarP(&f.params, "params", "p", nil, "set variables, as in -p \"-Ddt=2025-01-15 -Dwhere='id > 5'\"")
	flags.BoolVar(&f.strict, "strict", false, "fail on what a job file is otherwise only warned of, write NULL distinctly, and default to UTC")
	registerCore(command, &f.core)
	flags.StringVar(&f.encoding, "encoding", "", "the job file's own encoding, such as gbk (default UTF-8); a UTF-8 file that it is given for is garbled")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown shorthand flag: 'D'") { // the rest may be a password
			return errors.New(`variables go inside one pair of quotes after -p, as in -p "-Da=1 -Db=2"`)
		}
		return err
	})
}

func registerCore(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "core", "", "take the settings that a job lacks from `FILE`, such as DataX's conf/core.json")
}

func (c Command) options(f loadFlags) (datax.Options, error) {
	options := datax.Options{
		Vars: map[string]string{}, Strict: f.strict, Encoding: f.encoding, Core: f.core,
		LookupEnv: c.LookupEnv, Stdin: c.Stdin, Stdout: c.Stdout, Readers: c.Readers, Writers: c.Writers, Transformers: c.Transformers,
	}
	for _, params := range f.params {
		if err := setVariables(options.Vars, "-p", params, func(word string) bool { return strings.HasPrefix(word, "-X") }); err != nil {
			return options, err
		}
	}
	return options, nil
}

// setVariables reads the -Dname=value words of text, split as a shell splits them. Any other word
// must be an option for the JVM. No error quotes a word, which may be part of a password.
func setVariables(vars map[string]string, flag, text string, forJVM func(word string) bool) error {
	words, err := shellquote.Split(text)
	if err != nil {
		return fmt.Errorf("%s: a quote is never closed", flag)
	}
	for i, word := range words {
		definition, isDefinition := strings.CutPrefix(word, "-D")
		if name, value, hasValue := strings.Cut(definition, "="); isDefinition && hasValue && name != "" {
			vars[name] = value
		} else if !forJVM(word) {
			return fmt.Errorf(`%s: word %d is not -Dname=value; quote a value that has blanks, as in -p "-Dname='a b'"`, flag, i+1)
		}
	}
	return nil
}
