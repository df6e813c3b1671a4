package sqlcore

import "time"

// Tests cannot wait minutes for a freeze to be noticed. Set for all, this also shows that no other test's slow statement is taken for one.
func init() { lookPeriod = 500 * time.Millisecond }

// Counts of connections must not depend on the machine's speed.
func init() { keepFor = time.Minute }
