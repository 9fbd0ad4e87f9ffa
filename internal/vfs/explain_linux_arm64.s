//go:build !purego

#include "textflag.h"

// The kernel calls this as handler(signal R0, info R1, context R2). Loading a
// variable uses R27, which the runtime's handler must find as it was.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD R27, R14
	MOVD 16(R1), R9 // info.si_addr
	MOVD ·explainedStart(SB), R10
	SUB  R10, R9
	MOVD ·explainedBytes(SB), R10
	CMP  R10, R9
	BHS  next
	MOVD R0, R11
	MOVD R1, R12
	MOVD R2, R13
	MOVD $2, R0 // standard error
	MOVD ·explanationText+0(SB), R1
	MOVD ·explanationText+8(SB), R2
	MOVD $64, R8 // write
	SVC
	MOVD R11, R0
	MOVD R12, R1
	MOVD R13, R2

next:
	MOVD ·nextHandler(SB), R9
	MOVD R14, R27
	JMP  (R9)

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
