//go:build !purego

#include "textflag.h"

// func hint(base unsafe.Pointer, offset, size int)
TEXT ·hint(SB), NOSPLIT, $0-24
	MOVD base+0(FP), R0
	MOVD offset+8(FP), R1
	ADD  R1, R0
	MOVD size+16(FP), R1
	ADD  R0, R1
	AND  $-64, R0

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	RET

// func hintEach(base, offsets unsafe.Pointer, count int)
TEXT ·hintEach(SB), NOSPLIT, $0-24
	MOVD base+0(FP), R0
	MOVD offsets+8(FP), R1
	MOVD count+16(FP), R2

place:
	CBZ     R2, done
	MOVHU.P 2(R1), R3
	ADD     R0, R3
	PRFM    8(R3), PLDL1KEEP
	SUB     $1, R2
	B       place

done:
	RET
