// Package refresh tests staged loads into each SQL store, and judges them by the store's own driver.
package refresh
