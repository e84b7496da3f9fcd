// libibverbs or libmlx5 as a table of functions, and a call_<symbol> for each,
// since Go cannot call through a C pointer.
#ifndef UCXGO_LIBRARY_H
#define UCXGO_LIBRARY_H

#include "abi.h"

#define UX_LIST(...) __VA_ARGS__
#define UX_FIELD(result, symbol, version, parameters, arguments) result (*symbol) parameters;
#define UX_CALLER(result, symbol, version, parameters, arguments) \
	static inline result call_##symbol(struct library *l, UX_LIST parameters) { return l->symbol arguments; }

struct library {
	UX_REQUIRED(UX_FIELD)
	UX_OPTIONAL(UX_FIELD)
	UX_MLX5(UX_FIELD)
};

UX_REQUIRED(UX_CALLER)
UX_OPTIONAL(UX_CALLER)
UX_MLX5(UX_CALLER)

#endif
