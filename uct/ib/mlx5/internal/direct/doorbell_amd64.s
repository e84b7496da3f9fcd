#include "go_asm.h"
#include "textflag.h"

// func tryRing(d *doorbell, entry *segment, blocks uint32) bool
TEXT ·tryRing(SB), NOSPLIT, $0-25
	MOVQ d+0(FP), BX
	MOVQ entry+8(FP), SI
	MOVL blocks+16(FP), CX
	MOVQ doorbell_shared(BX), DX

	// A locked instruction also puts the doorbell record before the register's stores.
	MOVL  $1, AX
	XCHGL AX, register_locked(DX)
	TESTL AX, AX
	JNZ   busy

	MOVL  register_half(DX), R8
	MOVL  doorbell_blueFlame(BX), DI
	ANDL  R8, DI
	ADDQ  doorbell_target(BX), DI
	TESTL CX, CX
	JNZ   block
	MOVQ  (SI), AX
	MOVQ  AX, (DI)
	JMP   flush

block:
	MOVOU   (SI), X0
	MOVOU   16(SI), X1
	MOVOU   32(SI), X2
	MOVOU   48(SI), X3
	MOVOU   X0, (DI)
	MOVOU   X1, 16(DI)
	MOVOU   X2, 32(DI)
	MOVOU   X3, 48(DI)
	ADDQ    $64, SI
	ADDQ    $64, DI
	CMPQ    SI, doorbell_end(BX)
	CMOVQHI doorbell_start(BX), SI
	DECL    CX
	JNZ     block

flush:
	SFENCE
	NOTL R8
	MOVL R8, register_half(DX)
	MOVL $0, register_locked(DX)
	MOVB $1, ret+24(FP)
	RET

busy:
	PAUSE
	MOVB $0, ret+24(FP)
	RET

// func writeRegister(target *byte, value uint64)
TEXT ·writeRegister(SB), NOSPLIT, $0-16
	MOVQ target+0(FP), DI
	MOVQ value+8(FP), AX
	SFENCE
	MOVQ AX, (DI)
	SFENCE
	RET
