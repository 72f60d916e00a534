# Native code calls Rmath only behind guards, since a warning on another thread would kill R.
# Ordinary arguments must run natively, and extreme ones must reach R and give its warnings.

# For each function, a way to draw each argument.
ordinary_arguments <- function() {
  between <- function(low, high) function(n) stats::runif(n, low, high)
  whole <- function(low, high) function(n) as.numeric(sample(low:high, n, replace = TRUE))
  real <- between(-5, 5)
  positive <- between(1, 20)
  probability <- between(0.01, 0.99)
  count <- whole(0, 30)
  family <- function(name, value, ..., prefixes = c("d", "p", "q")) {
    firsts <- list(d = value, p = value, q = probability)[prefixes]
    stats::setNames(lapply(firsts, function(first) list(first, ...)), paste0(prefixes, name))
  }
  each <- function(names, ...) sapply(names, function(name) list(...), simplify = FALSE)
  c(
    family("norm", real, real, positive),
    family("lnorm", positive, real, positive),
    family("unif", real, between(-6, -1), positive),
    family("exp", positive, positive),
    family("logis", real, real, positive),
    family("cauchy", real, real, positive),
    family("weibull", positive, positive, positive),
    family("t", real, positive),
    family("gamma", positive, positive, positive),
    family("chisq", positive, positive),
    family("beta", probability, positive, positive),
    family("f", positive, positive, positive),
    family("geom", count, probability),
    family("binom", count, whole(1, 40), probability, prefixes = c("d", "p")),
    family("pois", count, positive, prefixes = c("d", "p")),
    family("nbinom", count, positive, probability, prefixes = c("d", "p")),
    family("hyper", count, whole(20, 40), whole(20, 40), count, prefixes = c("d", "p")),
    each(c("gamma", "lgamma", "digamma", "trigamma", "factorial", "lfactorial"), positive),
    each(c("cospi", "sinpi", "tanpi"), real),
    each(c("beta", "lbeta"), positive, positive),
    each(c("choose", "lchoose"), whole(0, 200), whole(-2, 100)),
    each(c("round", "signif"), real, whole(1, 8)),
    each("^", positive, real)
  )
}

extremes <- c(
  NA, NaN, Inf, -Inf, 0, 1, -1, 0.5, -2.5, 5e-324, 1e-300, 1e-12, 1 - 1e-12, 1e-8, 0.01, 171, 172, -700, 1e4, 1e6, 1e300
)

# The arguments `log`, `lower.tail` and `log.p` that a function has, the defaults first.
flag_settings <- function(name) {
  formal_names <- names(formals(args(name)))
  if ("log" %in% formal_names) return(list(list(), list(log = TRUE)))
  if (!"log.p" %in% formal_names) return(list(list()))
  list(list(), list(lower.tail = FALSE), list(log.p = TRUE), list(lower.tail = FALSE, log.p = TRUE))
}

# A call of the function on variables that hold the arguments.
case_of <- function(name, arguments, flags = list()) {
  variables <- stats::setNames(arguments, paste0("v", seq_along(arguments)))
  inputs <- stats::setNames(lapply(names(variables), as.name), names(arguments))
  call <- as.call(c(as.name(name), inputs, flags))
  # The factor changes no value, and makes an expression of a lone call.
  list(call = call, code = bquote(.(call) * 1), variables = variables)
}

# One refusal sends a whole vector expression to R, but a loop stays native for the other elements.
as_loop <- function(case) {
  elements <- sapply(names(case$variables), function(name) bquote(.(as.name(name))[i]))
  step <- do.call(substitute, list(case$call, elements))
  case$code <- bquote({
    y <- numeric(length(v1))
    for (i in seq_along(v1)) y[i] <- .(step)
    y
  })
  case
}

# Evaluates the cases in a new process, so that a guard that fails does not end the tests.
outcomes_of <- function(cases, wrapper) {
  paths <- tempfile(fileext = c(".rds", ".rds"))
  on.exit(unlink(paths))
  saveRDS(cases, paths[[1L]])
  process <- bquote({
    outcomes <- lapply(readRDS(.(paths[[1L]])), function(case) {
      warnings <- character()
      code <- as.call(list(str2lang(.(wrapper)), case$code))
      value <- withCallingHandlers(eval(code, list2env(case$variables, parent = globalenv())), warning = function(w) {
        warnings <<- c(warnings, conditionMessage(w))
        invokeRestart("muffleWarning")
      })
      list(value = value, warnings = warnings)
    })
    saveRDS(outcomes, .(paths[[2L]]))
  })
  report <- report_of(deparse(process), env = c("ALCHEMY_EAGER=true", "ALCHEMY_THREADS=2"))
  list(outcomes = readRDS(paths[[2L]]), report = report)
}

# Returns alchemy's report.
expect_outcomes_of_r <- function(cases) {
  plain <- outcomes_of(cases, "identity")
  accelerated <- outcomes_of(cases, "alchemy::alchemy.run")
  same <- mapply(identical, accelerated$outcomes, plain$outcomes, MoreArgs = list(num.eq = FALSE))
  differing <- vapply(cases[!same], function(case) deparse1(case$code), "")
  testthat::expect_identical(unique(unname(differing)), character())
  invisible(accelerated$report)
}

for_all_flags <- function(name, arguments) lapply(flag_settings(name), case_of, name = name, arguments = arguments)
draw <- function(generators, n) lapply(generators, function(generate) generate(n))

test_that("ordinary arguments give R's values, natively", {
  set.seed(1)
  arguments <- lapply(ordinary_arguments(), draw, n = 500L)
  report <- expect_outcomes_of_r(Map(case_of, names(arguments), arguments))
  native_code <- report$code[report$backend == "native"]
  is_native <- function(name) any(startsWith(native_code, if (name == "^") "v1^" else paste0(name, "(")))
  expect_identical(Filter(Negate(is_native), names(arguments)), character())
})

test_that("either tail and either scale give R's values", {
  set.seed(2)
  arguments <- lapply(ordinary_arguments(), draw, n = 200L)
  cases <- unlist(Map(for_all_flags, names(arguments), arguments), recursive = FALSE)
  for (at in seq_along(cases)) {
    takes_log <- startsWith(as.character(cases[[at]]$call[[1L]]), "q") && isTRUE(cases[[at]]$call$log.p)
    if (takes_log) cases[[at]]$variables$v1 <- log(cases[[at]]$variables$v1)
  }
  expect_outcomes_of_r(cases)
})

test_that("extreme arguments give R's values and warnings", {
  set.seed(3)
  generators <- ordinary_arguments()
  cases <- Map(names(generators), generators, f = function(name, own) {
    unlist(recursive = FALSE, lapply(seq_along(own), function(position) {
      arguments <- draw(own, 2L * length(extremes))
      arguments[[position]] <- sample(rep(extremes, 2L))
      c(list(case_of(name, arguments)), lapply(for_all_flags(name, arguments), as_loop))
    }))
  })
  expect_outcomes_of_r(unlist(cases, recursive = FALSE))
})

test_that("one argument that makes Rmath warn, among many that do not, gives R's warning", {
  among <- function(usual, odd) replace(rep(usual, 500L), 400L, odd)
  expect_outcomes_of_r(list(
    case_of("dpois", list(among(2, 2.5), 3)),
    case_of("dbinom", list(among(2, 2.5), 10, 0.5)),
    case_of("pbinom", list(2, among(10, 10.5), 0.5)),
    case_of("dgeom", list(among(2, 2.5), 0.5)),
    case_of("dnbinom", list(among(2, 2.5), 3, 0.5)),
    case_of("dhyper", list(among(2, 2.5), 10, 10, 5)),
    case_of("gamma", list(among(2, 1e-320))),
    case_of("lgamma", list(among(2, -20 + 1e-12))),
    case_of("lbeta", list(among(2, 1e308), 3)),
    case_of("choose", list(10, among(2, 2.5))),
    case_of("qbeta", list(0.1, among(2, 1e-4), 1e-4))
  ))
})

test_that("rates, scales, defaults, flags and attributes are treated as R treats them", {
  x <- seq(0.5, 20, length.out = 300L)
  expect_outcomes_of_r(list(
    case_of("dgamma", list(x, 2, rate = 3)),
    case_of("dgamma", list(x, 2, scale = 3)),
    case_of("pgamma", list(x, 2, rate = 2, scale = 0.5)),
    case_of("pgamma", list(x, 2)),
    case_of("dexp", list(x)),
    case_of("pexp", list(x, rate = 3L)),
    case_of("pt", list(x, 3, ncp = 1)),
    case_of("dnbinom", list(round(x), 3, mu = 2)),
    case_of("dnorm", list(x), list(log = 0.5)),
    case_of("pnorm", list(x), list(lower.tail = NA)),
    case_of("pnorm", list(matrix(x, 30L), sd = c(1, 2))),
    case_of("dnorm", list(1, stats::setNames(x, seq_along(x))))
  ))
})
