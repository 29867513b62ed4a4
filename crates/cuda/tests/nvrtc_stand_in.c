/* An NVRTC that compiles nothing, fails the calls that it is told to, and counts its programs.
   A call that fails leaves rubbish in its outputs, which nvrtc.h allows. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { INTERNAL_ERROR = 11, OUT_OF_MEMORY = 1 };

/* The test reads and writes this. Calls are counted from 1. */
struct {
  int fail_first, fail_second, keep_failing;
  int calls, live_programs, failed_destructors;
  const char *first_failed;
} stand_in;

typedef struct {
  int is_compiled;
  char *lowered;
} Program;

static const char PTX[] = "the PTX", CUBIN[] = {1, 2, 0, 3}, LOG[] = "the log";

static int is_struck(const char *function) {
  int call = ++stand_in.calls, first = stand_in.fail_first;
  if (call == first)
    stand_in.first_failed = function;
  return call == first || call == stand_in.fail_second ||
         (stand_in.keep_failing && first && call > first);
}

#define MAY_FAIL(...)                                                                              \
  if (is_struck(__func__)) {                                                                       \
    __VA_ARGS__;                                                                                   \
    return INTERNAL_ERROR;                                                                         \
  }

int nvrtcVersion(int *major, int *minor) {
  MAY_FAIL(*major = *minor = INT32_MIN)
  *major = 13, *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
  MAY_FAIL(*count = INT32_MAX)
  *count = 2;
  return 0;
}

int nvrtcGetSupportedArchs(int *numbers) {
  MAY_FAIL()
  numbers[0] = 75, numbers[1] = 80;
  return 0;
}

int nvrtcCreateProgram(Program **program, const char *source, const char *name, int count,
                       const char *const *headers, const char *const *header_names) {
  MAY_FAIL(*program = (Program *)8)
  if (!(*program = calloc(1, sizeof **program)))
    return OUT_OF_MEMORY;
  stand_in.live_programs++;
  return 0;
}

int nvrtcDestroyProgram(Program **program) {
  int is_failure = is_struck(__func__);
  /* The memory goes either way, so that a second attempt is a double free. */
  free((*program)->lowered);
  free(*program);
  stand_in.failed_destructors += is_failure;
  stand_in.live_programs -= !is_failure;
  return is_failure ? INTERNAL_ERROR : 0;
}

int nvrtcAddNameExpression(Program *program, const char *expression) {
  MAY_FAIL()
  program->lowered = strdup("_Z1k");
  return 0;
}

int nvrtcCompileProgram(Program *program, int count, const char *const *options) {
  MAY_FAIL()
  program->is_compiled = 1;
  return 0;
}

int nvrtcGetLoweredName(Program *program, const char *expression, const char **name) {
  MAY_FAIL(*name = (const char *)8)
  if (!program->is_compiled)
    abort();
  *name = program->lowered;
  return 0;
}

#define OUTPUT(Name, bytes)                                                                        \
  int nvrtcGet##Name##Size(Program *program, size_t *size) {                                       \
    MAY_FAIL(*size = SIZE_MAX)                                                                     \
    *size = sizeof bytes;                                                                          \
    return 0;                                                                                      \
  }                                                                                                \
  int nvrtcGet##Name(Program *program, char *out) {                                                \
    MAY_FAIL(memset(out, '?', sizeof bytes))                                                       \
    memcpy(out, bytes, sizeof bytes);                                                              \
    return 0;                                                                                      \
  }

OUTPUT(PTX, PTX)
OUTPUT(CUBIN, CUBIN)
OUTPUT(ProgramLog, LOG)
