#include "textflag.h"

// func toDevice()
TEXT ·toDevice(SB), NOSPLIT, $0-0
	DMB $0x2 // oshst
	RET

// func fromDevice()
TEXT ·fromDevice(SB), NOSPLIT, $0-0
	DMB $0x1 // oshld
	RET
