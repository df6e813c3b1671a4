// Package engine plans a job, runs its splits and publishes them. Packages haul and temporal call its steps.
package engine
