// Package mirror tests the write mode mirror on real servers, and measures it against a refresh.
package mirror
