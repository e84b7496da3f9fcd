//go:build !purego || race

#include "textflag.h"

// func Ticks() uint64
TEXT ·Ticks(SB), NOSPLIT, $0-8
	ISB  $15
	MRS  CNTVCT_EL0, R0
	MOVD R0, ret+0(FP)
	RET

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	YIELD
	RET

// func Peek(p *byte) byte
TEXT ·Peek(SB), NOSPLIT, $0-9
	MOVD  p+0(FP), R0
	LDARB (R0), R0
	MOVB  R0, ret+8(FP)
	RET
