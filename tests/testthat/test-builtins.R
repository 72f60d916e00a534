# Many of the operands are ones that only R can deal with, so the native shares are well below one.

for (topic in names(builtin_templates)) {
  test_that(sprintf("the builtins for %s agree with plain R on operands of every kind", topic), {
    set.seed(1L)
    expect_same_and_native(call_cases(builtin_templates[topic], 4L), least_native_share = 0.4)
  })
}

test_that("what people commonly write needs no help from R", {
  setup <- quote({
    x <- c(1.5, NA, -3, 0, 8, 2)
    w <- c(a = 2L, b = 0L, c = 3L)
    m <- matrix(x, 2)
  })
  calls <- alist(
    round(w), round(w, 1), signif(w), sum(x[-2], w), rowSums(m), colMeans(m), x %in% c(8, NA), match(x, c(NaN, NA, 0)),
    rep(w, w), rep(w, each = 2), matrix(1:2, 2, 3), matrix(w, 2, 3, byrow = TRUE), cbind(1, x + 1), rbind(m, 0),
    seq(w[[1]], 10, by = w[[3]]), c("a", NA), c(list(1, 2), list(x[1]))
  )
  expect_same_and_native(cases_of(setup, calls), least_native_share = 1)
})

test_that("odd corners are as in plain R", {
  setup <- quote({
    empty <- c(a = 1)[0]
    zeros <- c(-0, 0, -0, 0, 0, -0)
    flags <- c(TRUE, FALSE)
    level <- factor("a")
  })
  calls <- alist(
    0 - empty, empty - 0, 0 < empty, signif(0.1, numeric()), round(0.1, numeric()), any(NULL, na.rm = flags),
    sort(zeros, decreasing = 1), expm1(zeros), log1p(zeros), sin(zeros), tan(zeros), asin(zeros), atan(zeros),
    sinh(zeros), tanh(zeros), asinh(zeros), atanh(zeros), log(2, empty), level || TRUE, TRUE && level
  )
  expect_same_and_native(cases_of(setup, calls), least_native_share = 0)
})

test_that("functions of small numbers are as in plain R to the last bit", {
  functions <- c("exp", "expm1", "log1p", "sin", "cos", "tan", "asin", "atan", "sinh", "cosh", "tanh", "asinh", "atanh")
  cases <- lapply(-58:-8, function(power) {
    setup <- bquote(x <- 2^.(power) * (1 + 0:499 / 500) * c(1, -1))
    lapply(functions, function(name) list(setup = setup, site = bquote(.(as.name(name))(x) * 2^.(power))))
  })
  expect_same_and_native(unlist(cases, recursive = FALSE), least_native_share = 0.8)
})
