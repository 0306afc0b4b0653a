package main

import (
	"strings"
	"testing"
)

const listing = `.text.fill:
        /*0000*/                   LDG.E R0, desc[UR4][R2.64] ;
        /*0010*/               @P1 BRA 0x60 ;
        /*0020*/              @!P0 LDG.E.128.CONSTANT R4, desc[UR4][R2.64] ;
        /*0030*/                   LDGSTS.E.BYPASS.128 [R0], desc[UR4][R2.64] ;
        /*0040*/                   STG.E.U16 desc[UR4][R2.64], R4 ;
        /*0050*/                   BRA 0x0 ;
        /*0060*/                   NOP;
$fill$slowpath:
        /*0070*/                   LDG.E.64 R0, desc[UR4][R2.64] ;
`

func TestCountsAKernelWithoutItsRoutines(t *testing.T) {
	kernels, err := readKernels(strings.NewReader(listing))
	if err != nil {
		t.Fatal(err)
	}
	for want, m := range map[string]measure{
		"| 3.0 | 19.0 |": {elements: 2},
		"| 2.0 | 13.0 |": {elements: 2, weightBytes: 4, copiesOnly: true},
	} {
		if got := m.row(kernels["fill"]); !strings.HasSuffix(got, want) {
			t.Errorf("%s, want %s", got, want)
		}
	}
}
