/* What Rust cannot do for itself: setjmp, and reading R's stack of contexts, whose layout holds a jump buffer. */

#include <limits.h>
#include <setjmp.h>
#include <stdbool.h>
#include <Rinternals.h>

/* The leading fields of a context. They are not in R's headers, so nothing past `kind` is
   touched until check_layout() has found known values where they should be. */
struct context {
  struct context *outer;
  int kind;
  sigjmp_buf jump;
  int protect_depth, eval_depth;
  SEXP arguments, function, caller, call, frame, exit_code;
};

enum { FUNCTION_CONTEXT = 4, BUILTIN_CONTEXT = 64, UNWIND_CONTEXT = 128 };

extern struct context *R_GlobalContext;

static bool layout_is_known;

static SEXP check_layout(void *unused) {
  struct context *own = R_GlobalContext;
  layout_is_known = own->kind == UNWIND_CONTEXT && own->function == R_NilValue && own->caller == R_BaseEnv &&
                    own->call == R_NilValue && own->frame == R_GlobalEnv && own->exit_code == R_NilValue;
  return R_NilValue;
}

static void ignore_jump(void *unused, Rboolean jumped) {}

void alchemy_check_context_layout(void) {
  R_UnwindProtect(check_layout, NULL, ignore_jump, NULL, NULL);
}

/* Zero at the console, between statements. */
int alchemy_context_depth(void) {
  int depth = 0;
  for (struct context *context = R_GlobalContext->outer; context; context = context->outer) depth++;
  return depth;
}

/* What R counts against options(expressions), as of the innermost context. */
int alchemy_evaluation_depth(void) {
  return layout_is_known ? R_GlobalContext->eval_depth : INT_MAX;
}

static struct context *context_of(SEXP frame) {
  for (struct context *context = R_GlobalContext; layout_is_known && context; context = context->outer) {
    if ((context->kind & FUNCTION_CONTEXT) && context->frame == frame) return context;
  }
  return NULL;
}

/* The function that is running in `frame`, itself and not a copy as sys.function() gives, or NULL. */
SEXP alchemy_running_function(SEXP frame) {
  struct context *context = context_of(frame);
  return context ? context->function : R_NilValue;
}

SEXP alchemy_running_call(SEXP frame) {
  struct context *context = context_of(frame);
  return context ? context->call : R_NilValue;
}

/* Whether on.exit() has left code to run when the function in `frame` returns. */
bool alchemy_has_exit_code(SEXP frame) {
  struct context *context = context_of(frame);
  return !context || context->exit_code != R_NilValue;
}

SEXP alchemy_caller(SEXP frame) {
  struct context *context = context_of(frame);
  return context ? context->caller : R_GlobalEnv;
}

struct task {
  void (*run)(void *);
  void *data;
};

static SEXP run_task(void *data) {
  struct task *task = data;
  if (layout_is_known) {
    /* R names the innermost context's call in errors and warnings, and ours must not hide the user's. */
    struct context *outer = R_GlobalContext->outer;
    if (outer->kind & BUILTIN_CONTEXT) outer = outer->outer;
    R_GlobalContext->call = outer->call;
  }
  task->run(task->data);
  return R_NilValue;
}

static void catch_jump(void *landing, Rboolean jumped) {
  if (jumped) siglongjmp(*(sigjmp_buf *)landing, 1);
}

/* Returns false if R jumped out of `run`. The jump is then stored in `token`. */
bool alchemy_unwind_protect(void (*run)(void *), void *data, SEXP token) {
  struct task task = {run, data};
  sigjmp_buf landing;
  if (sigsetjmp(landing, 0)) return false;
  R_UnwindProtect(run_task, &task, catch_jump, &landing, token);
  return true;
}
