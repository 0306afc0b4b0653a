#include "textflag.h"

// V0 to V15 hold the tile, four for each row. V16 to V19 hold a row of b, and V20 to V23 an element of each row of a.

#define ADDRESS(rows, i) MOVD (8*i)(rows), R12; ADD R4, R12

#define STEP(a, left, s0, s1, s2, s3) \
	VLD1R.P (a)(R5), [left.S4]   \
	VFMLA V16.S4, left.S4, s0.S4 \
	VFMLA V17.S4, left.S4, s1.S4 \
	VFMLA V18.S4, left.S4, s2.S4 \
	VFMLA V19.S4, left.S4, s3.S4

#define ZERO(s0, s1, s2, s3) VMOVI $0, s0.B16; VMOVI $0, s1.B16; VMOVI $0, s2.B16; VMOVI $0, s3.B16

// func tileNEON(c, init, a *[4]*float32, b *float32, column, aStep, bStride, depth int)
TEXT ·tileNEON(SB), NOSPLIT, $0-64
	MOVD c+0(FP), R0
	MOVD init+8(FP), R1
	MOVD a+16(FP), R2
	MOVD b+24(FP), R3
	MOVD column+32(FP), R4
	MOVD aStep+40(FP), R5
	MOVD bStride+48(FP), R6
	MOVD depth+56(FP), R7
	LDP  (R2), (R8, R9)
	LDP  16(R2), (R10, R11)
	ADD  R4, R3

	MOVD (R1), R12
	CBZ  R12, zeros
	ADDRESS(R1, 0); VLD1 (R12), [V0.S4, V1.S4, V2.S4, V3.S4]
	ADDRESS(R1, 1); VLD1 (R12), [V4.S4, V5.S4, V6.S4, V7.S4]
	ADDRESS(R1, 2); VLD1 (R12), [V8.S4, V9.S4, V10.S4, V11.S4]
	ADDRESS(R1, 3); VLD1 (R12), [V12.S4, V13.S4, V14.S4, V15.S4]
	B    ready

zeros:
	ZERO(V0, V1, V2, V3)
	ZERO(V4, V5, V6, V7)
	ZERO(V8, V9, V10, V11)
	ZERO(V12, V13, V14, V15)

ready:
	CBZ R7, done

loop:
	VLD1.P (R3)(R6), [V16.S4, V17.S4, V18.S4, V19.S4]
	STEP(R8, V20, V0, V1, V2, V3)
	STEP(R9, V21, V4, V5, V6, V7)
	STEP(R10, V22, V8, V9, V10, V11)
	STEP(R11, V23, V12, V13, V14, V15)
	SUB    $1, R7
	CBNZ   R7, loop

done:
	ADDRESS(R0, 0); VST1 [V0.S4, V1.S4, V2.S4, V3.S4], (R12)
	ADDRESS(R0, 1); VST1 [V4.S4, V5.S4, V6.S4, V7.S4], (R12)
	ADDRESS(R0, 2); VST1 [V8.S4, V9.S4, V10.S4, V11.S4], (R12)
	ADDRESS(R0, 3); VST1 [V12.S4, V13.S4, V14.S4, V15.S4], (R12)
	RET
