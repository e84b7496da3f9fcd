#include "go_asm.h"
#include "textflag.h"

// func tryRing(d *doorbell, entry *segment, blocks uint32) bool
TEXT ·tryRing(SB), NOSPLIT, $0-25
	MOVD  d+0(FP), R0
	MOVD  entry+8(FP), R1
	MOVWU blocks+16(FP), R2
	MOVD  doorbell_shared(R0), R3
	ADD   $register_locked, R3, R9
	MOVD  $1, R10

lock:
	LDAXRW (R9), R4
	CBNZW  R4, busy
	STXRW  R10, (R9), R4
	CBNZW  R4, lock

	MOVWU register_half(R3), R5
	MOVWU doorbell_blueFlame(R0), R4
	MOVD  doorbell_target(R0), R6
	AND   R5, R4
	ADD   R4, R6
	MOVD  doorbell_start(R0), R7
	MOVD  doorbell_end(R0), R8
	DSB   $0xe                       // st
	CBNZ  R2, block
	MOVD  (R1), R4
	MOVD  R4, (R6)
	B     flush

block:
	VLD1.P 64(R1), [V0.D2, V1.D2, V2.D2, V3.D2]
	VST1.P [V0.D2, V1.D2, V2.D2, V3.D2], 64(R6)
	CMP    R8, R1
	CSEL   HI, R7, R1, R1
	SUB    $1, R2
	CBNZ   R2, block

flush:
	DSB   $0xe
	MVNW  R5, R5
	MOVW  R5, register_half(R3)
	STLRW ZR, (R9)
	MOVB  R10, ret+24(FP)
	RET

busy:
	CLREX
	MOVB ZR, ret+24(FP)
	RET

// func writeRegister(target *byte, value uint64)
TEXT ·writeRegister(SB), NOSPLIT, $0-16
	MOVD target+0(FP), R0
	MOVD value+8(FP), R1
	DSB  $0xe             // st
	MOVD R1, (R0)
	DSB  $0xe
	RET
