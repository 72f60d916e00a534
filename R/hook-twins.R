# Twins of base's maps and of eval(): the same bodies, compiled with an offer in them. They are made when the package
# is installed, from that R's own functions. While the hook is on, base's closures run the twins' bytecode.

# The call that R names if the routine fails.
dot_call <- function(buffer) {
  buffer$putconst(call(".Call"))
}

# Runs `call` unless the engine takes the map. Then the engine's value is the function's if `returns`.
# `mapped` is the variable that holds the mapped function, if one does, and `over` the one whose elements it gets.
put_map_offer <- function(kind, returns, mapped, over, call, buffer, context, stock) {
  op <- .getNamespace("compiler")
  plain <- buffer$makelabel()
  end <- if (!returns && !context$tailcall) buffer$makelabel()
  put_routine_or_jump(buffer, "wants_map", plain)
  if (is.null(mapped)) {
    buffer$putcode(op$POP.OP)
  } else {
    buffer$putcode(op$GETVAR.OP, buffer$putconst(mapped))
    if (is.null(over)) buffer$putcode(op$LDNULL.OP) else buffer$putcode(op$GETVAR.OP, buffer$putconst(over))
    buffer$putcode(op$DOTCALL.OP, dot_call(buffer), 2L)
    put_branch_unless(buffer, plain)
  }
  put_offer(buffer, "offer_map", list(kind), plain, end)
  buffer$putlabel(plain)
  stock(call, buffer, context)
  if (!is.null(end)) buffer$putlabel(end)
}

put_prepared_eval <- function(call, buffer, context, stock) {
  op <- .getNamespace("compiler")
  plain <- buffer$makelabel()
  prepared <- buffer$makelabel()
  internal <- call[[2L]]
  get_argument <- function(position) c(op$GETVAR.OP, buffer$putconst(internal[[position + 1L]]))
  buffer$putcode(op$GETINTLBUILTIN.OP, buffer$putconst(quote(eval)))
  put_routine_or_jump(buffer, "prepare_eval", plain)
  put_instructions(buffer, c(get_argument(1L), get_argument(2L), get_argument(3L)))
  buffer$putcode(op$DOTCALL.OP, dot_call(buffer), 3L, op$GOTO.OP, prepared)
  buffer$putlabel(plain)
  put_instructions(buffer, get_argument(1L))
  buffer$putlabel(prepared)
  put_instructions(buffer, c(
    op$PUSHARG.OP, get_argument(2L), op$PUSHARG.OP, get_argument(3L), op$PUSHARG.OP,
    op$CALLBUILTIN.OP, buffer$putconst(internal), op$RETURN.OP
  ))
}

is_call_of <- function(expr, name) {
  is.call(expr) && identical(expr[[1L]], as.name(name))
}

is_internal <- function(name) {
  function(call) is_call_of(call, ".Internal") && is_call_of(call[[2L]], name)
}

is_assignment <- function(variable, value) {
  function(call) is_call_of(call, "<-") && identical(call[[2L]], as.name(variable)) && is_call_of(call[[3L]], value)
}

map_offer <- function(kind, matches, returns = FALSE, mapped = quote(FUN), over = NULL) {
  list(matches = matches, put = function(...) put_map_offer(as.name(kind), returns, mapped, over, ...))
}

# NULL unless each change has found its one place.
derive_twin <- function(original, changes) {
  found <- integer(length(changes))
  emit <- function(call, buffer, context, stock) {
    index <- Position(function(change) change$matches(call), changes)
    if (is.na(index)) return(FALSE)
    found[[index]] <<- found[[index]] + 1L
    changes[[index]]$put(call, buffer, context, stock)
    TRUE
  }
  twin <- with_emitter(emit, loadNamespace("compiler")$cmpfun(original))
  if (all(found == 1L)) twin
}

twins <- list(
  lapply = derive_twin(lapply, list(map_offer("lapply", is_internal("lapply"), over = quote(X)))),
  vapply = derive_twin(vapply, list(map_offer("vapply", is_internal("vapply"), over = quote(X)))),
  mapply = derive_twin(mapply, list(map_offer("mapply", is_internal("mapply")))),
  apply = derive_twin(apply, list(map_offer("apply", is_assignment("newX", "aperm"), returns = TRUE))),
  Reduce = derive_twin(Reduce, list(map_offer("Reduce", is_assignment("ind", "seq_len"), TRUE, quote(f)))),
  outer = derive_twin(outer, list(map_offer("outer", is_assignment("Y", "rep"), returns = TRUE))),
  sweep = derive_twin(sweep, list(map_offer("sweep", function(call) is_call_of(call, "FUN")))),
  eval = derive_twin(eval, list(list(matches = is_internal("eval"), put = put_prepared_eval)))
)
