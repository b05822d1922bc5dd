// Registers the functions of rust/lib.rs with R.

#include <stdint.h>

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

// savvy returns a failure with the pointer's lowest bit set, so that R's jump crosses no Rust frame.
// It is either a message or a jump of R's own that was caught.
static SEXP checked(SEXP result) {
  if (((uintptr_t)result & 1) == 0) return result;
  SEXP failure = (SEXP)((uintptr_t)result - 1);
  if (TYPEOF(failure) == CHARSXP) Rf_errorcall(R_NilValue, "%s", CHAR(failure));
  R_ContinueUnwind(failure);
}

#define BRIDGE(name, parameters, arguments) \
  SEXP savvy_##name##__ffi parameters;      \
  static SEXP call_##name parameters { return checked(savvy_##name##__ffi arguments); }

BRIDGE(start, (SEXP a, SEXP b, SEXP c, SEXP d), (a, b, c, d))
BRIDGE(render, (SEXP a, SEXP b), (a, b))
BRIDGE(wait, (SEXP a), (a))
BRIDGE(progress, (SEXP a), (a))
BRIDGE(cancel, (SEXP a), (a))
BRIDGE(is_alive, (SEXP a), (a))
BRIDGE(options, (SEXP a), (a))

#define ENTRY(name, count) {#name, (DL_FUNC)&call_##name, count}

static const R_CallMethodDef entries[] = {
    ENTRY(start, 4),  ENTRY(render, 2),   ENTRY(wait, 1),    ENTRY(progress, 1),
    ENTRY(cancel, 1), ENTRY(is_alive, 1), ENTRY(options, 1), {NULL, NULL, 0},
};

void R_init_latentcheck(DllInfo *dll) {
  R_registerRoutines(dll, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(dll, FALSE);
}
