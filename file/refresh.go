package file

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// foldersMet lists the partitions that get files, and under Refresh all that there are.
func (w *writing) foldersMet(ctx context.Context, m manifest) ([]string, error) {
	folders := m.partitions()
	if !m.Refreshes || m.Single {
		return folders, nil
	}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		if strings.Count(queue[0], "/") > maxDepth {
			return nil, fmt.Errorf("the partitions of %s are more than %d deep", w.config.Dir, maxDepth)
		}
		s, err := w.survey(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		below := slices.DeleteFunc(s.folders, func(folder string) bool { return !isPartition(folder) })
		queue, folders = append(queue, below...), append(folders, below...)
	}
	slices.Sort(folders)
	return slices.Compact(folders), nil
}

// foldersOf lists the folders that files lie in or below, each after its parent.
func foldersOf(files []string) []string {
	folders := map[string]bool{}
	for _, name := range files {
		for folder := path.Dir(name); folder != "." && !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}
