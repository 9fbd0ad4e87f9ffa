//go:build !purego

#include "textflag.h"

// func hint(base unsafe.Pointer, offset, size int)
TEXT ·hint(SB), NOSPLIT, $0-24
	MOVQ base+0(FP), AX
	ADDQ offset+8(FP), AX
	MOVQ size+16(FP), BX
	ADDQ AX, BX
	ANDQ $-64, AX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JB         line
	RET

// func hintEach(base, offsets unsafe.Pointer, count int)
TEXT ·hintEach(SB), NOSPLIT, $0-24
	MOVQ base+0(FP), AX
	MOVQ offsets+8(FP), BX
	MOVQ count+16(FP), CX

place:
	DECQ       CX
	JL         done
	MOVWLZX    (BX)(CX*2), DX
	PREFETCHT0 8(AX)(DX*1)
	JMP        place

done:
	RET
