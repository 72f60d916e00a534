# The full tier: R's own compiler, with guards emitted where rust/bridge/src/hook/full.rs has planned them.

compiler_part <- function(name) {
  .getNamespace("compiler")[[name]]
}

# Returns the value that was there.
replace_compiler_part <- function(name, value) {
  namespace <- loadNamespace("compiler")
  original <- namespace[[name]]
  # The compiler has no extension points, so its locked bindings are changed in place.
  unlockBinding(name, namespace)
  assign(name, value, envir = namespace)
  lockBinding(name, namespace)
  original
}

# Evaluates `compilation` while the compiler first shows each call to `emit`, which returns whether it has dealt with
# it. `emit` also gets the code buffer, the compiler's context, and the compiler's own function for calls.
with_emitter <- function(emit, compilation) {
  stock <- replace_compiler_part("cmpCall", function(call, cb, cntxt, inlineOK = TRUE) { # nolint: object_name_linter.
    if (!inlineOK || !emit(call, cb, cntxt, stock)) stock(call, cb, cntxt, inlineOK)
  })
  on.exit(replace_compiler_part("cmpCall", stock))
  compilation
}

# Instructions that push one of the hook's routines, or NULL where there is no hook. They refer to nothing that would
# be saved along with a function.
find_routine <- function(buffer, name) {
  op <- .getNamespace("compiler")
  location <- buffer$putconst(call(".External2"))
  c(
    op$LDCONST.OP, buffer$putconst(baseenv()),
    op$DOLLAR.OP, location, buffer$putconst(quote(.AutoloadEnv)),
    op$DOLLAR.OP, location, buffer$putconst(as.name(paste0(".alchemy_", name)))
  )
}

call_routine <- function(buffer, name, arguments = list()) {
  op <- .getNamespace("compiler")
  c(
    op$GETBUILTIN.OP, buffer$putconst(quote(.External2)),
    find_routine(buffer, name), op$PUSHARG.OP,
    unlist(lapply(arguments, function(argument) c(op$PUSHCONSTARG.OP, buffer$putconst(argument)))),
    op$CALLBUILTIN.OP, buffer$putconst(call(".External2"))
  )
}

put_instructions <- function(buffer, instructions) {
  do.call(buffer$putcode, as.list(instructions))
}

put_branch_unless <- function(buffer, label) {
  buffer$putcode(compiler_part("BRIFNOT.OP"), buffer$putconst(call(".External2")), label)
}

# Leaves the routine on the stack, or jumps to `absent`.
put_routine_or_jump <- function(buffer, name, absent) {
  op <- .getNamespace("compiler")
  present <- buffer$makelabel()
  put_instructions(buffer, c(find_routine(buffer, name), op$DUP.OP, op$ISNULL.OP))
  put_branch_unless(buffer, present)
  buffer$putcode(op$POP.OP, op$GOTO.OP, absent)
  buffer$putlabel(present)
}

# Makes the offer. If it is taken, this returns the result, or jumps with it to `end` if there is one.
put_offer <- function(buffer, name, arguments, declined, end) {
  put_instructions(buffer, call_routine(buffer, name, arguments))
  put_branch_unless(buffer, declined)
  put_instructions(buffer, call_routine(buffer, "take"))
  if (is.null(end)) buffer$putcode(compiler_part("RETURN.OP")) else buffer$putcode(compiler_part("GOTO.OP"), end)
}

put_guarded <- function(site, buffer, context, stock) {
  op <- .getNamespace("compiler")
  plain <- buffer$makelabel()
  declined <- if (site$has_plain_copy) buffer$makelabel() else plain
  end <- if (!context$tailcall) buffer$makelabel()

  buffer$putcode(op$LDCONST.OP, buffer$putconst(site$flag))
  put_branch_unless(buffer, plain)
  put_routine_or_jump(buffer, "offer", plain)
  buffer$putcode(op$POP.OP)
  put_offer(buffer, "offer", list(site$kind, site$code, site$flag), declined, end)
  if (site$has_plain_copy) {
    buffer$putlabel(declined)
    stock(site$call, buffer, context)
    if (!is.null(end)) buffer$putcode(op$GOTO.OP, end)
    context$is_unguarded <- TRUE
  }
  buffer$putlabel(plain)
  stock(site$call, buffer, context)
  if (!is.null(end)) buffer$putlabel(end)
}

# NULL if the compiler refuses the code.
compile_with_plan <- function(plan, compilation) {
  emit <- function(call, buffer, context, stock) {
    entry <- .Call(C_planned_for, plan, call)
    if (is.null(entry) || !is.null(context$is_unguarded)) return(FALSE)
    if (is.null(entry$grouped)) put_guarded(entry, buffer, context, stock) else stock(entry$grouped, buffer, context)
    TRUE
  }
  tryCatch(if (length(plan) > 0L) with_emitter(emit, compilation) else compilation, error = function(error) NULL)
}

compile_expression <- function(expr, env, srcref, plan) {
  compiler <- loadNamespace("compiler")
  code <- compile_with_plan(plan, {
    scope <- compiler$makeCenv(env)
    context <- compiler$make.toplevelContext(scope, NULL)
    context$env <- compiler$addCenvVars(scope, compiler$findLocals(expr, context))
    # The code is only a part of its function, which `return` has to leave.
    if (!identical(env, globalenv())) context <- compiler$make.promiseContext(context)
    compiler$genCode(expr, context, loc = if (!is.null(srcref)) list(expr = expr, srcref = srcref))
  })
  if (is.null(code)) expr else code
}

# `unchanged` names operators that have been redefined since plain R would have compiled the function.
compile_function <- function(closure, plan, unchanged) {
  if (length(unchanged) > 0L) {
    stock <- replace_compiler_part("getInlineInfo", function(name, ...) {
      if (name %in% unchanged) list(name = name, package = "base", guard = FALSE) else stock(name, ...)
    })
    on.exit(replace_compiler_part("getInlineInfo", stock))
  }
  compiled <- compile_with_plan(plan, loadNamespace("compiler")$cmpfun(closure))
  if (is.null(compiled)) closure else compiled
}

# An expression that runs `body` compiled, in an R without the hook. R's JIT passes over a function whose body is a
# detour, so its loops would otherwise stay slow. `do.call` is entered directly because its closure would add a frame.
compiled_on_demand <- function(body) {
  cache <- list2env(list(body = body), parent = emptyenv())
  do.call(substitute, list(on_demand_template, list(cache = cache, fetch = fetch_compiled)))
}

on_demand_template <- quote(.Internal(do.call("{", fetch(cache, base::environment()), base::environment())))

fetch_compiled <- function(cache, frame) {
  if (is.null(cache$code)) cache$code <- list(loadNamespace("compiler")$compile(cache$body, frame))
  cache$code
}
environment(fetch_compiled) <- baseenv()
