test_that("one vector is a MAP and several are a ZIPW", {
  expect_identical(expect_native(form = "vector", {
    x <- 1:50 / 7
    sqrt(x^2 + 1)
  })$skeleton[[1L]], "MAP")
  expect_true("ZIPW" %in% expect_native(form = "vector", {
    x <- runif(50) * 0
    y <- rev(x)
    identity(NULL)
    x * y + x
  })$skeleton)
})

test_that("recycling, types and attributes are R's", {
  expect_native(form = "vector", {
    v <- structure(1:12 / 3, names = letters[1:12], unit = "cm")
    m <- structure(matrix(1:12, 4, dimnames = list(NULL, c("a", "b", "c"))), note = "m")
    print(sqrt(v) * 2 - v)
    print(v * c(1, -1) + 1)
    print(m %/% 2L + m > 5 & TRUE)
    print(1 / (1 + exp(-m)))
    print(ifelse(m > 6, m, 0.5) + pmin(m, 3))
    print(v * 1:5 + 1)
  })
})

test_that("missing values stay native, and R gives the warnings", {
  expect_native(form = "vector", {
    x <- c(1, NA, 3, NaN, Inf, 6)
    k <- c(1L, 2L, NA, 4L, 5L, 6L)
    print(x * 2 + k > 4 | is.na(k))
  })
  expect_exact(print(log(c(1, 2, 3, 4, -5, 6) - 1) * 2))
  expect_exact(print(1:9 * .Machine$integer.max + 1L))
})

test_that("statements are fused, and R runs those between that cannot be", {
  expect_native(form = "vector", {
    f <- function(x) {
      a <- x * 2 + 1
      b <- sqrt(a) / nchar(format(a))
      d <- exp(-b) * a
      list(a, b, d)
    }
    f(1:9)
  })
})

# The most that R's heap has grown while the statement ran, in vectors of the operands' length.
vectors_allocated <- function(setup, statement) {
  output <- run_r(env = character(), c(
    enable_line, "n <- 2e6; x <- runif(n); y <- runif(n)", setup, "before <- gc(reset = TRUE)[2, 1]", statement,
    "cat(round((gc()[2, 5] - before) / n), '\\n')"
  ))
  as.numeric(output[[1L]])
}

test_that("a fused expression allocates only what the program can still see", {
  expect_identical(vectors_allocated("", "z <- sqrt(x^2 + y^2) * exp(-x) + sin(y) / (x + 1)"), 1)
  local_steps <- "a <- x * y + 1; b <- sqrt(a) - x; d <- a / b; list(b + d, b - d) }"
  expect_identical(vectors_allocated(paste("f <- function(x, y) {", local_steps), "z <- f(x, y)"), 2)
  after_other_code <- paste("f <- function(x, y) { if (is.character(x)) warning(); nargs();", local_steps)
  expect_identical(vectors_allocated(after_other_code, "z <- f(x, y)"), 2)
})

test_that("an argument that only R can evaluate is forced first, once", {
  expect_native(form = "vector", {
    norm <- function(a, b) sqrt(a^2 + b^2)
    noisy <- function(x) {
      cat("forced\n")
      x
    }
    norm(noisy(1:9), noisy(9:1))
  })
})

test_that("code that a helper has left for the function's exit sees all its variables", {
  expect_native(form = "vector", {
    defer <- function(e) do.call(on.exit, list(substitute(e), TRUE), envir = parent.frame())
    f <- function(x) {
      defer(print(sum(a)))
      a <- x * 2 + 1
      b <- a * 2
      b - a
    }
    a <- 0
    f(1:500 / 4)
  })
})

test_that("a large matrix of one value is filled natively", {
  expect_native(form = "vector", eager = FALSE, {
    x <- numeric(1200)
    grid <- matrix(NA, length(x) + 1, length(x))
  })
})
