//go:build !amd64

package text

var findsPieces = false

func (*pieces) find(string) { panic("no routine finds pieces on this processor") }
