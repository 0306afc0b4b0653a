// Package slow marks the tests that `make test` leaves to `make test-slow`.
package slow

import "testing"

// Test skips a test under -short.
func Test(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("it is slow: run make test-slow")
	}
}
