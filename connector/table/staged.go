package table

import (
	"errors"

	"github.com/rowhaul/haul/connector"
)

// ErrStagingLost says that the rows which a receipt names are gone, or have changed.
var ErrStagingLost = errors.New("the staged rows are lost")

// FindStaged is FindCommit for a [connector.Resumer] whose commits only stage rows. Such rows count
// only if the job's state has their receipt, which is decoded as by [Decode] and given to check.
// If check fails with [ErrStagingLost], the split is copied again.
func FindStaged[R any](task connector.Task, saved *connector.Commit, latest int, check func(receipt R) error) (*connector.Commit, error) {
	if saved == nil {
		return nil, nil
	}
	receipt, err := Decode[R]("receipt", saved.Receipt, latest)
	if err == nil {
		err = check(receipt)
	}
	switch {
	case errors.Is(err, ErrStagingLost):
		task.Logger.Warn("copying a split again", "split", task.Split.ID, "cause", err)
		return nil, nil
	case err != nil:
		return nil, err
	}
	return saved, nil
}
