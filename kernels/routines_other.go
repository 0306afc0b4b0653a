//go:build !amd64

package kernels

func available() []routines { return []routines{reference{}} }
