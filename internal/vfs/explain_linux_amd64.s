//go:build !purego

#include "textflag.h"

// The kernel calls this as handler(signal DI, info SI, context DX).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ 16(SI), AX // info.si_addr
	SUBQ ·explainedStart(SB), AX
	CMPQ AX, ·explainedBytes(SB)
	JAE  next
	MOVQ DI, R8
	MOVQ SI, R9
	MOVQ DX, R10
	MOVQ $2, DI // standard error
	MOVQ ·explanationText+0(SB), SI
	MOVQ ·explanationText+8(SB), DX
	MOVQ $1, AX // write
	SYSCALL
	MOVQ R8, DI
	MOVQ R9, SI
	MOVQ R10, DX

next:
	MOVQ ·nextHandler(SB), AX
	JMP  AX

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
