// Package chaos has only tests. They run the haul command against real servers, strike one side of
// each copy with a fault, and check the target with the store's own driver. They need Linux.
//
// By default a quick set runs. With -full, as in `make chaos`, every store meets every fault that it can.
// A trial is seeded by its name and -seed, so -run repeats one. docs/guarantees.md has the method.
package chaos
