//go:build unix

// Bench runs haul beside its peers and baselines on the same servers and data, in turns, and checks
// every result. `make bench` starts the servers for it; docs/performance.md has the method.
//
//	go run ./bench [-runs 3] [-scale 1] [WORKLOAD-PATTERN]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == launchFlag {
		os.Exit(launch(os.Args[2:]))
	}
	var r rules
	flag.IntVar(&r.runs, "runs", 3, "timed runs of each contender")
	flag.DurationVar(&r.budget, "budget", time.Minute, "give a contender no further run once its runs have taken this long")
	flag.DurationVar(&r.limit, "limit", 5*time.Minute, "end a peer's run after this long")
	scale := flag.Float64("scale", 1, "multiply every table's rows, and the number of many tables, by this")
	flag.Parse()
	pattern, err := regexp.Compile(flag.Arg(0))
	if err != nil || r.runs < 1 || r.budget <= 0 || !(*scale > 0) || flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = runAll(ctx, pattern, r, *scale)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func runAll(ctx context.Context, pattern *regexp.Regexp, r rules, scale float64) (err error) {
	l, err := newLab(ctx, scale)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	printHeading()
	for _, w := range l.workloads() {
		if !pattern.MatchString(w.name) {
			continue
		}
		if missing := l.missing([]string{w.from.needs, w.to.needs}); missing != "" {
			log.Printf("SKIP %s: HAUL_TEST_%s is not set", w.name, missing)
			continue
		}
		results, err := w.compete(ctx, r)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		printResults(w.name, results)
	}
	return l.competeOnManyTables(ctx, pattern, r)
}
