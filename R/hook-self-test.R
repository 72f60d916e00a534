# The hook relies on R's internals, so each mechanism is tried once before it is used, and left out if it fails.

# How many offers `trial` makes. None of them reaches the engine.
count_offers <- function(trial) {
  .Call(C_probe, TRUE)
  on.exit(.Call(C_probe, FALSE))
  trial
  .Call(C_probe, FALSE)
}

passes <- function(test) {
  tryCatch(isTRUE(test), error = function(error) FALSE, warning = function(warning) FALSE)
}

# Whether `trial` gives `expected`, after that many offers.
offers_and_gives <- function(offers, trial, expected) {
  count_offers(value <- trial) == offers && identical(value, expected)
}

# While the tests run, the base environment counts as the user's. Nothing that the user defines can reach it.
user_function <- function(text) {
  as.function(c(formals(identity), list(str2lang(text))), envir = baseenv())
}

watched <- function(closure) {
  watch_functions(list2env(list(closure = closure)))
  closure
}

test_bodies <- function() {
  closure <- user_function("x")
  .Call(C_set_body_code, closure, 42)
  identical(closure(), 42) && identical(formals(closure), formals(identity))
}

test_quick_tier <- function() {
  set_abilities(TRUE, FALSE, FALSE)
  closure <- watched(user_function("if (is.numeric(x)) base::identity(base::sqrt(x) + 1)"))
  offers_and_gives(1L, closure(4), 3)
}

test_guards <- function() {
  set_abilities(TRUE, FALSE, TRUE)
  closure <- watched(user_function("repeat repeat return(x)"))
  offers_and_gives(2L, closure(4), 4)
}

test_jit <- function() {
  install_part("jit")
  is.function(compiler_part("tryCmpfun")(user_function("x")))
}

test_marks <- function() {
  level <- loadNamespace("compiler")$enableJIT(3L)
  on.exit(loadNamespace("compiler")$enableJIT(level))
  set_abilities(TRUE, TRUE, FALSE)
  closure <- watched(user_function("x * 2 + 1"))
  offers_and_gives(2L, c(closure(1), closure(2)), c(3, 5)) && is.call(.Call(C_body_code, closure))
}

test_twin <- function(name) {
  twin <- twins[[name]]
  set_abilities(TRUE, FALSE, FALSE)
  switch(name,
    lapply = offers_and_gives(1L, twin(4, sqrt), list(2)),
    vapply = offers_and_gives(1L, twin(4, sqrt, 0), 2),
    mapply = offers_and_gives(1L, twin(sqrt, 4, SIMPLIFY = FALSE), list(2)),
    apply = offers_and_gives(1L, twin(matrix(4), 1L, sqrt), 2),
    Reduce = offers_and_gives(1L, twin(`-`, c(6, 4)), 2),
    outer = offers_and_gives(1L, twin(6, 4, `-`), matrix(2)),
    sweep = offers_and_gives(1L, twin(matrix(6), 1L, 4, `-`), matrix(2)),
    eval = offers_and_gives(1L, twin(quote(x * 2 + 1), list(x = 1), baseenv()), 3)
  )
}

test_console <- function() {
  identical(parse_quietly("f(\n", -1L), FALSE) && is.null(parse_quietly(")\n", -1L)) &&
    length(parse_quietly("a; b(\n", 1L)) == 1L
}

run_self_tests <- function() {
  on.exit(remove_hook())
  install_part("routines")
  opt_in(list(baseenv()))
  bodies <- passes(test_bodies())
  # Both tiers change constants of their bytecode, which this debugging aid of R's treats as fatal.
  quick <- bodies && Sys.getenv("R_CHECK_CONSTANTS", "0") == "0" && passes(test_quick_tier())
  works <- c(quick = quick, guards = quick && passes(test_guards()), console = quick && passes(test_console()))
  for (name in names(twins)) works[[name]] <- (if (name == "eval") quick else bodies) && passes(test_twin(name))
  works[["jit"]] <- quick && passes(test_jit())
  works[["marks"]] <- works[["jit"]] && passes(test_marks())
  works
}

working_mechanisms <- function() {
  if (is.null(hook$works)) hook$works <- run_self_tests()
  hook$works
}
