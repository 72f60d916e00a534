test_that("enabling is silent and harmless twice, and disabling leaves R as it was", {
  output <- run_r(script(r"[
    library(alchemy)
    f <- function(n) { for (i in 1:n) n <- n + 1; n }
    compiled <- compiler::cmpfun(f)
    state <- function() {
      code <- function(closure) capture.output(print(closure))
      list(
        search(), options(), getTaskCallbackNames(), ls(.AutoloadEnv, all.names = TRUE), code(f), code(compiled),
        code(lapply), code(eval), code(apply), compiler:::tryCmpfun, compiler:::tryCompile, compiler:::cmpCall
      )
    }
    before <- state()
    alchemy.enable()
    alchemy.enable(threads = 1)
    for (i in 1:50) { cat(""); f(2); compiled(2) }
    alchemy.disable()
    alchemy.disable()
    identical(state(), before)
    invisible(alchemy.run(compiled(2)))
    identical(state(), before)
    alchemy.enable()
    unloadNamespace("alchemy")
    identical(state()[-1], before[-1])
  ]"))
  expect_identical(output, c(rep("[1] TRUE", 3L), "exit status 0"))
})

test_that("nothing is offered while alchemy is disabled", {
  report <- report_of(c(enable_line, set_up_x, with_sites(r"[
    f <- function(x) { SITES(7010) }
    alchemy.disable()
    f(x)
    SITES(7020)
    alchemy.enable()
    SITES(7030)
  ]")))
  expect_not_offered(report, "701")
  expect_not_offered(report, "702")
  expect_all_taken(report, 7030L)
})

test_that("alchemy.run() accelerates its expression and the functions that it calls, and no more", {
  report <- report_of(c("library(alchemy)", set_up_x, with_sites(r"[
    f <- function(x) { SITES(7020) }
    alchemy.run({ SITES(7010); cat(""); f(x) })
    SITES(7030)
    try(alchemy.run(stop("early")), silent = TRUE)
    SITES(7040)
  ]")))
  expect_all_taken(report, 7010L)
  expect_all_taken(report, 7020L)
  expect_not_offered(report, "703")
  expect_not_offered(report, "704")
})

test_that("alchemy.run() evaluates in its caller's frame and keeps visibility", {
  x <- c(1, 4)
  expect_invisible(alchemy.run(y <- sqrt(x) + 1))
  expect_identical(y, c(2, 3))
  expect_visible(alchemy.run(x * 2))
  expect_identical(alchemy.run(alchemy.run(x * 2) + 1), c(3, 9))
  leaves <- function() {
    alchemy.run(for (i in 1:5) if (i == 3L) return(i))
    0L
  }
  expect_identical(leaves(), 3L)
})

test_that("bad arguments are named, with what was expected", {
  refuses <- function(call, message) expect_error(call, message, fixed = TRUE, class = "alchemy_argument_error")
  refuses(alchemy.enable(threads = 0), "`threads` must be a whole number from 1 to 1024, not 0.")
  refuses(alchemy.enable(threads = NA_real_), "`threads` must be a whole number from 1 to 1024, not NA_real_.")
  refuses(alchemy.enable(threads = 1:2), "not an object of class \"integer\" and length 2.")
  refuses(alchemy.enable(packages = 1), "`packages` must be a character vector of package names, not 1.")
  refuses(alchemy.enable(packages = "no.such.package"), "must be the name of an installed package")
  refuses(alchemy.enable(packages = "base"), "must be a package other than base")
  refuses(alchemy.loglevel(7), "`n` must be a whole number from 0 to 6, not 7.")
  refuses(alchemy.loglevel("1"), "`n` must be a whole number from 0 to 6, not \"1\".")
  refuses(alchemy.run(), "`expr` must be an expression to run")
  refuses(print(alchemy.report(), n = 0), "`n` must be a positive whole number or Inf, not 0.")
})

test_that("an option overrides its environment variable, and both are checked", {
  output <- run_r(env = c("ALCHEMY_LOGLEVEL=2", "ALCHEMY_THREADS=many"), script(r"[
    library(alchemy)
    alchemy.loglevel()
    tryCatch(alchemy.enable(), error = function(e) writeLines(conditionMessage(e)))
    options(alchemy.threads = 1)
    print(alchemy.loglevel(0))
    alchemy.loglevel()
    options(alchemy.eager = "yes")
    tryCatch(alchemy.enable(), error = function(e) writeLines(conditionMessage(e)))
  ]"))
  expect_identical(output, c(
    "[1] 2",
    "The environment variable `ALCHEMY_THREADS` must be a whole number from 1 to 1024, not \"many\".",
    "[1] 2",
    "[1] 0",
    "The option `alchemy.eager` must be TRUE or FALSE, not \"yes\".",
    "exit status 0"
  ))
})

test_that("the report is a data frame, costliest first", {
  report <- report_of(c(enable_line, set_up_x, all_sites(7010L)))
  expect_s3_class(report, "data.frame")
  columns <- c("code", "form", "skeleton", "backend", "workers", "runs", "seconds", "reason")
  expect_identical(setdiff(columns, names(report)), character())
  expect_false(is.unsorted(-report$seconds))
})

test_that("the report prints as a table with reasons", {
  report <- structure(class = c("alchemy_report", "data.frame"), data.frame(
    code = c("for (i in 1:n) {\n  total <- total + first[i] * second[i]\n}", "x * 2", "x * 3"),
    form = c("for", "vector", "vector"), backend = c("native", "r", "r"), workers = c(2L, 1L, 1L),
    runs = c(1, 100000, 1), seconds = c(1.5, 0.25, 0), reason = c(NA, "`x` is short", "")
  ))
  expect_identical(capture.output(print(report, n = 2)), c(
    "seconds   runs backend workers form   code",
    " 1.5000      1 native        2 for    for (i in 1:n) { total <- total + first...",
    " 0.2500 100000 r             1 vector x * 2",
    "                                      # `x` is short",
    "... and 1 more; print(n = Inf) shows all."
  ))
  expect_output(print(report[0L, ]), "has been seen yet")
  expect_output(print(report["form"]), "1 +for")
})

test_that("configure says what to install when Rust is missing or old", {
  configure <- test_path("..", "..", "configure")
  skip_if_not(file.exists(configure), "the sources are not at hand")
  tools <- tempfile()
  dir.create(tools)
  advice_with <- function(cargo, rustc) {
    paths <- file.path(tools, c("cargo", "rustc"))
    Map(function(command, path) writeLines(c("#!/bin/sh", command), path), c(cargo, rustc), paths)
    Sys.chmod(paths, "755")
    path <- paste0("PATH=", shQuote(paste(tools, Sys.getenv("PATH"), sep = ":")))
    paste(suppressWarnings(system2("sh", configure, stdout = TRUE, stderr = TRUE, env = path)), collapse = " ")
  }
  expect_match(advice_with("exit 127", "exit 127"), "needs Rust 1.95 or later.*cargo was not found.*rustup")
  expect_match(advice_with("true", "echo rustc 1.80.0"), "needs Rust 1.95 or later.*found rustc 1.80.0.*rustup")
  expect_identical(advice_with("true", "echo rustc 1.100.0"), "using rustc 1.100.0")
})
