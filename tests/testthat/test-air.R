through_air <- function(expr) .Call(C_through_air, expr)

test_that("every function body in base and stats survives the trip through AIR", {
  objects <- c(as.list(baseenv(), all.names = TRUE), as.list(asNamespace("stats"), all.names = TRUE))
  code <- lapply(Filter(function(f) typeof(f) == "closure", objects), function(f) call("function", formals(f), body(f)))
  expect_gt(length(code), 1500L)
  expect_identical(names(which(!mapply(is_exactly, lapply(code, through_air), code))), character())
})

test_that("odd code survives the trip through AIR", {
  latin1 <- iconv("caf\u00e9", "UTF-8", "latin1")
  with_source <- parse(text = "function(x, ..., y = 2) {\n x # why\n}", keep.source = TRUE)[[1L]]
  odd <- list(
    quote(m[, 1, drop = FALSE]), quote(`a b` + `if`), quote("f"(x)), quote((function() 1)()), quote(x@y$z),
    call("if", 1), call("for", 1, 2, 3), call("{", a = 1), call("<-", 1), call("function", 1, 2), call("break", 1),
    call("f", NA, NA_integer_, NA_real_, NA_character_, NaN, -1 / Inf, 2i, NULL, "NA", "\u65e5\u672c", latin1),
    call("f", 1:10, list(1), mean, globalenv(), c(a = 1), as.raw(1), expression(x)), y ~ x, with_source
  )
  expect_identical(which(!mapply(is_exactly, lapply(odd, through_air), odd)), integer())
  expect_identical(attributes(through_air(with_source)[[3L]]), attributes(with_source[[3L]]))
  expect_identical(Encoding(through_air(call("f", latin1))[[2L]]), "latin1")
})

test_that("a big value in code is a proxy, not a copy", {
  skip_if_not(capabilities("profmem"))
  big <- runif(1e5)
  expect_identical(tracemem(through_air(call("sum", big))[[2L]]), tracemem(big))
  untracemem(big)
})

test_that("code past the limit of nesting is refused", {
  nest <- function(depth) Reduce(function(inner, unused) call("(", inner), seq_len(depth), quote(x))
  expect_identical(through_air(nest(190L)), nest(190L))
  expect_null(through_air(nest(210L)))
})

test_that("log level 6 shows the AIR after every transmutator, under the paper's names", {
  output <- run_r(c(enable_line, "alchemy.loglevel(6)", "x <- runif(10)", "y <- sin(x)"))
  for (text in c("after FuncDefFilter", "after specialisation", "after EMBA", "FuncCall", "SymbolExpr sin",
                 "ParamExpr", "SkeletonExpr MAP")) {
    expect_true(any(grepl(text, output, fixed = TRUE)), label = text)
  }
})
