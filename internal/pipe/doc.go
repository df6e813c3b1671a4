// Package pipe holds a stream whose connectors are started, and answers questions about its sources and targets.
package pipe
