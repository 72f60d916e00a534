# What the engine needs in order to run the maps of purrr and foreach. See rust/bridge/src/engine/maps/packages.rs.

# Makes purrr's own loop take the first `count` results as they are, so that it coerces them or fails as it always does.
replay_to_purrr <- function(frame, results, count) {
  original <- frame$.f
  replayed <- 0L
  frame$.f <- function(...) {
    replayed <<- replayed + 1L
    if (replayed == count) frame$.f <- original
    results[[replayed]]
  }
}

# Whether an iterator gives each element of a vector or list once, and has just given the first.
is_plain_iterator <- function(iterator) {
  identical(class(iterator), c("containeriter", "iter")) && isFALSE(iterator$recycle) &&
    isTRUE(body(iterator$checkFunc)) && identical(iterator$state$i, 1L)
}

# The engine runs all iterations before any result is combined, so the function must have no effects.
is_pure_combination <- function(combination) {
  pure <- list(c, rbind, cbind, `+`, `*`, `-`, sum, min, max, list, default_combination())
  is.null(combination$final) && any(vapply(pure, identical, NA, combination$fun))
}

default_combination <- function() {
  .getNamespace("foreach")$defcombine
}

is_long_loop <- function(loop, fewest_iterations) {
  first <- if (identical(class(loop), c("iforeach", "iter"))) loop$iargs[[1L]]
  is.list(first) && isTRUE(first[["length"]] >= fewest_iterations)
}

is_plain_loop <- function(loop) {
  all(
    isFALSE(loop$verbose), nzchar(loop$argnames), !anyDuplicated(loop$argnames),
    vapply(loop$iargs, is_plain_iterator, NA), is_pure_combination(loop$combineInfo)
  )
}

# The loop that is running in `frame` as a map, or NULL if it is not one.
plan_foreach <- function(frame, backend, fewest_iterations) {
  if (!is.function(backend) || !identical(body(backend), body(.getNamespace("foreach")$doSEQ))) return(NULL)
  loop <- frame$it
  if (!is_long_loop(loop, fewest_iterations)) return(NULL)
  if (!all(is_plain_loop(loop), is.call(frame$expr), !inherits(frame$r, "error"))) return(NULL)
  variables <- loop$argnames
  collections <- lapply(loop$iargs, function(iterator) iterator$state$obj)
  if (any(vapply(collections, is.object, NA)) || length(unique(lengths(collections))) > 1L) return(NULL)
  formals <- rep(as.list(formals(identity)), length(variables))
  names(formals) <- variables
  list(
    envir = frame$envir, body = frame$expr, formals = as.pairlist(formals), collections = collections,
    variables = lapply(union(variables, assigned_variables(frame$expr)), as.name)
  )
}

# The variable that an assignment to this target changes: `x` for `x$a[i]`.
target_variable <- function(target) {
  while (is.call(target) && length(target) > 1L) target <- target[[2L]]
  if (is.name(target) || is.character(target)) as.character(target)
}

assigned_variables <- function(call) {
  if (is_call_of(call, "function")) return(character())
  assigns <- length(call) > 2L && is.name(call[[1L]]) && as.character(call[[1L]]) %in% c("<-", "=", "for")
  inner <- lapply(Filter(is.call, as.list(call)), assigned_variables)
  c(if (assigns) target_variable(call[[2L]]), unlist(inner, use.names = FALSE))
}

# The value of the loop in a list, once its variables have been left behind. The list is empty if foreach has to run
# the loop after all, and then nothing has changed.
finish_foreach <- function(frame, plan, results) {
  loop <- frame$it
  variables <- vapply(plan$variables, as.character, "")
  is_unusual <- function(name) {
    if (!exists(name, plan$envir, inherits = FALSE)) return(environmentIsLocked(plan$envir))
    bindingIsLocked(name, plan$envir) || bindingIsActive(name, plan$envir)
  }
  if (!identical(results[[1L]], frame$r) || any(vapply(variables, is_unusual, NA))) return(list())
  left <- last_values(plan, variables, length(results))
  if (is.null(left)) return(list())
  outcome <- tryCatch(list(combine_in_turn(loop, results)), condition = function(condition) list())
  if (length(outcome) > 0L) {
    list2env(left, plan$envir)
    for (iterator in loop$iargs) iterator$state$i <- length(results)
  }
  outcome
}

# Runs the last iterations again, from the end, until each variable has been assigned. NULL if that takes too many.
last_values <- function(plan, variables, count) {
  most_iterations <- 8L
  left <- list()
  for (index in seq.int(count, by = -1L, length.out = min(count, most_iterations))) {
    scope <- list2env(lapply(plan$collections, .subset2, index), parent = plan$envir)
    eval(plan$body, scope)
    left <- c(left, mget(setdiff(intersect(variables, names(scope)), names(left)), scope))
    # A closure would keep the wrong environment.
    if (any(rapply(left, is.function))) return(NULL)
    if (length(left) == length(variables) || index == 1L) return(left)
  }
}

# Calls the combining function on the same batches as foreach, and with the same names, which `rbind` shows.
combine_in_turn <- function(loop, results) {
  combination <- loop$combineInfo
  if (identical(combination$fun, default_combination())) return(results)
  names(results) <- paste0("result.", seq_along(results))
  scope <- list2env(c(results, list(fun = combination$fun, accum = loop$state$accum)), parent = emptyenv())
  symbols <- lapply(names(results), as.name)
  done <- 0L
  start <- if (combination$has.init) quote(accum)
  while (done < length(symbols)) {
    batch <- c(start, symbols[seq.int(done + 1L, min(done + combination$max.combine - length(start), length(symbols)))])
    done <- done + length(batch) - length(start)
    scope$accum <- eval(if (length(batch) > 1L) as.call(c(quote(fun), batch)) else batch[[1L]], scope)
    start <- quote(accum)
  }
  scope$accum
}
