//go:build !linux

package file

import "context"

func (w *writing) refresh(ctx context.Context, stage string, m manifest) error {
	return w.applyByFile(ctx, stage, m)
}
