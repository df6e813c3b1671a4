package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// CheckSplit implements [connector.SplitChecker].
func (r *reading) CheckSplit(ctx context.Context, s haul.Split) error {
	body, err := table.Decode[splitBody]("split", s.Body, splitVersion)
	if err != nil {
		return err
	}
	var gone error
	for _, p := range body.Pieces {
		if _, err := r.checkUnchanged(ctx, p); errors.Is(err, fs.ErrNotExist) {
			gone = fmt.Errorf("%s: %w", p.Path, fs.ErrNotExist)
		} else if err != nil {
			return fmt.Errorf("%s: %w", p.Path, err)
		}
	}
	return gone
}

// checkUnchanged returns the file's stamp.
func (r *reading) checkUnchanged(ctx context.Context, p piece) (stamp string, _ error) {
	info, err := r.conn.Stat(ctx, p.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w: %w", haul.ErrSourceChanged, err)
	} else if err != nil {
		return "", err
	}
	if stamper, ok := r.conn.(Stamper); ok {
		stamp = stamper.Stamp(info)
	}
	switch {
	case info.Size() != p.Size:
		return "", fmt.Errorf("%w: the file had %d bytes, and has %d", haul.ErrSourceChanged, p.Size, info.Size())
	case !p.Modified.IsZero() && !info.ModTime().Equal(p.Modified):
		return "", fmt.Errorf("%w: the file was last written at %v, and now at %v", haul.ErrSourceChanged, p.Modified, info.ModTime().UTC())
	case p.Stamp != "" && stamp != "" && stamp != p.Stamp:
		return "", fmt.Errorf("%w, though the file's size and time are as they were", haul.ErrSourceChanged)
	}
	return stamp, nil
}
