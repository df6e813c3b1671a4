package sqlcore

import "github.com/rowhaul/haul"

// StartWriter returns the writer of one run. It connects only when it is used.
func StartWriter(dialect WriteDialect, config Target, env haul.Env) (haul.WriteCloser, error) {
	w, err := newWriter(dialect, config, env)
	if err != nil {
		return nil, err
	}
	return w, nil
}
