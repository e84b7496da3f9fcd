//go:build !purego || race

#include "textflag.h"

// func Ticks() uint64
TEXT ·Ticks(SB), NOSPLIT, $0-8
	RDTSC
	SHLQ $32, DX
	ORQ  DX, AX
	MOVQ AX, ret+0(FP)
	RET

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func Peek(p *byte) byte
TEXT ·Peek(SB), NOSPLIT, $0-9
	MOVQ    p+0(FP), AX
	MOVBLZX (AX), AX
	MOVB    AX, ret+8(FP)
	RET
