//go:build !race && !purego

#include "textflag.h"

// BLOCK moves the 128 bytes at offset AX.
#define BLOCK(STORE) \
	VMOVDQU (SI)(AX*1), Y0   \
	VMOVDQU 32(SI)(AX*1), Y1 \
	VMOVDQU 64(SI)(AX*1), Y2 \
	VMOVDQU 96(SI)(AX*1), Y3 \
	STORE   Y0, (DI)(AX*1)   \
	STORE   Y1, 32(DI)(AX*1) \
	STORE   Y2, 64(DI)(AX*1) \
	STORE   Y3, 96(DI)(AX*1)

// AHEAD asks for both blocks a page further on, where the CPU's own prefetching stops.
#define AHEAD \
	PREFETCHT1 4096(SI)(AX*1) \
	PREFETCHT1 4160(SI)(AX*1) \
	PREFETCHT1 4096(DI)(AX*1) \
	PREFETCHT1 4160(DI)(AX*1)

// MOVE moves CX bytes: the first 64, then blocks from DI's next cache line on
// with HINT and STORE, and a last block that may overlap them.
#define MOVE(HINT, STORE) \
	VMOVDQU (SI), Y0   \
	VMOVDQU 32(SI), Y1 \
	VMOVDQU Y0, (DI)   \
	VMOVDQU Y1, 32(DI) \
	MOVQ    DI, AX     \
	NOTQ    AX         \
	ANDQ    $63, AX    \
	INCQ    AX         \
	SUBQ    $128, CX   \
	PCALIGN $64        \
loop:                      \
	HINT               \
	BLOCK(STORE)       \
	ADDQ    $128, AX   \
	CMPQ    AX, CX     \
	JB      loop       \
	MOVQ    CX, AX     \
	BLOCK(VMOVDQU)     \
	VZEROUPPER

// func moveVector(dst, src *byte, n int)
TEXT ·moveVector(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVE(NOP, VMOVDQA)
	RET

// func moveAhead(dst, src *byte, n int)
TEXT ·moveAhead(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVE(AHEAD, VMOVDQA)
	RET

// func moveStream(dst, src *byte, n int)
TEXT ·moveStream(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVE(NOP, VMOVNTDQ)
	SFENCE // or a later store could overtake the non-temporal ones
	RET

// func moveRepeat(dst, src *byte, n int)
TEXT ·moveRepeat(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	REP; MOVSB
	RET
