test_that("the paper's program is a MAP on every thread", {
  for (threads in c(1L, 2L, 5L)) {
    row <- expect_native(form = "lapply", threads = threads, {
      trig_series <- function(values) {
        one_value <- function(x) {
          total <- 0
          for (i in 1:100) total <- total + 1 / (sin(x) + i * cos(x))^2
          total
        }
        lapply(values, one_value)
      }
      trig_series(1:500)
    })
    expect_identical(row$skeleton, "MAP")
    expect_identical(row$workers, threads)
  }
})

test_that("sapply simplifies and names its results as R does", {
  expect_native(form = "sapply", {
    x <- c(a = 1, b = 4, c = 9, d = 16, e = 25)
    list(
      sapply(x, function(v) v / 2), sapply(x, function(v) c(lo = v - 1, hi = v + 1)), sapply(x, function(v) v > 5),
      sapply(x, function(v) v * 1:7), sapply(x, function(v) seq_len(v)), sapply(x, function(v) c(root = sqrt(v))),
      sapply(x, function(v) if (v > 5) 1L else 0.5), sapply(x, function(v) if (v > 50) 0.5 else 1L),
      sapply(x, function(v) if (v > 5) v), sapply(x, function(v) list(v = v, twice = 2 * v)),
      sapply(x, function(v) v, simplify = FALSE), sapply(x, function(v) v, USE.NAMES = FALSE),
      sapply(x, function(v) matrix(v, 2, 3)), sapply(x, function(v) matrix(v, 2, 3), simplify = "array"),
      sapply(c("p", "q"), function(s) s == "q"), sapply(c("p", "q"), function(s) s == "q", USE.NAMES = FALSE),
      sapply(x, function(v) if (v > 5) "big" else "small"), sapply(x, function(v) numeric(0))
    )
  })
})

test_that("vapply checks, widens and names its results as R does", {
  expect_native(form = "vapply", {
    x <- c(a = 1, b = 4, c = 9, d = 16, e = 25)
    list(
      vapply(x, function(v) v / 2, 0), vapply(x, function(v) v > 5, 0), vapply(x, function(v) c(n = v), 0),
      vapply(unname(x), function(v) c(n = v), 0), vapply(unname(x), function(v) c(lo = v, hi = v), c(0, 0)),
      vapply(x, function(v) c(lo = v, hi = v), c(0, 0)), vapply(x, function(v) c(lo = v, hi = v), c(p = 0, q = 0)),
      vapply(unname(x), function(v) c(v, v), c(p = 0, q = 0)),
      vapply(x, function(v) c(v, v), c(0, 0), USE.NAMES = FALSE),
      vapply(x, function(v) rep(v, 4), matrix(0, 2, 2)), vapply(c("p", "q"), function(s) s == "q", NA)
    )
  })
  expect_exact(vapply(1:9, function(i) if (i == 7) 0.5 else i, 0L))
})

test_that("mapply and Map recycle, match names and pass MoreArgs", {
  row <- expect_native(form = "mapply", {
    grow <- function(rate, amount, fees) amount * (1 + rate) - sum(fees)
    mapply(grow, amount = c(a = 1, b = 2, c = 3, d = 4, e = 5, f = 6), rate = c(0.1, 0.2), MoreArgs = list(fees = 1:9))
  })
  expect_identical(row$skeleton, "ZIPW")
  expect_native(Map(function(a, b) c(a, b), 1:6, c(2.5, 3.5)), "Map")
  expect_native(mapply(function(a, b) a:b, 1:6, 3:8, USE.NAMES = FALSE), "mapply")
  expect_native(mapply(function(a, b) a:b, 1:6, 8), "mapply")
})

test_that("apply works along either margin or both, with dimnames", {
  expect_native(form = "apply", {
    m <- matrix(1:30 / 7, 6, dimnames = list(case = letters[1:6], axis = LETTERS[1:5]))
    list(
      apply(m, 1, function(r) r / sum(r)), apply(m, 2, function(x) x[2] - x[1]), apply(m, c(1, 2), function(x) x^2),
      apply(m, 1, function(r) r[r > 2]), apply(unname(m), 2, function(x) range(x)), apply(m, 1, function(r) r["B"]),
      apply(m, 1, function(r, k) c(s = sum(r) * k, n = length(r)), k = 2), apply(m, 1, function(r) r, simplify = FALSE),
      apply(m, 1, function(r) which.max(r)), apply(m, 1, function(r) r[which.max(r)] * 1:2)
    )
  })
  expect_native(apply(matrix(1:900 / 7, 30), 1, sd), "apply")
})

test_that("mapped functions may use helpers, closures, defaults, dots and control flow", {
  expect_native(form = "sapply", {
    scaled <- function(x, by = 2 * unit, unit = 0.5) x * by
    power <- function(p) function(v) v^p
    relay <- function(f, ...) f(...)
    cube <- power(3)
    sapply(1:50, function(i, shift) {
      v <- seq_len(i) / 3
      if (i %% 7 == 0) return(relay(scaled, by = 3, x = max(v)))
      k <- 0
      while (TRUE) {
        k <- k + 1
        if (k %% 2 == 0) next
        if (k * k > i) break
      }
      square <- power(2)
      cube(k) + square(mean(pmin(v, shift))) + sum(ifelse(v > 2, pnorm(v), -v)) + which.min(abs(v - 2)) + scaled(i)
    }, shift = 4)
  })
})

test_that("maps run over lists of records and nest", {
  expect_native(form = "lapply", {
    people <- list()
    for (i in 1:9) people[[paste0("p", i)]] <- list(id = i, tag = letters[i], scores = 1:i * 1.5, note = if (i > 4) sum)
    lapply(people, function(p) list(id = p$id, tag = p$tag, best = max(sapply(p$scores, function(s) s - p$id))))
  })
})

test_that("R makes the calls that warn, print or fail, in their turn", {
  expect_native(form = "sapply", partly = TRUE, {
    seen <- 0
    sapply(1:300, function(i) {
      if (i %% 100 == 0) cat("at", i, "\n")
      if (i == 150) seen <<- i
      sqrt(298 - i) + seen
    })
  })
  expect_exact(mapply(function(a, b) if (a == 5) stop("five") else a + b, 1:9, 9:1))
  expect_exact(apply(matrix(c(1:11, -1), 4, dimnames = list(NULL, c("a", "b", "c"))), 1, function(r) log(r)))
})

test_that("arguments are forced only if R would force them", {
  expect_native(form = "sapply", {
    lazily <- function(used, rare, never) {
      sapply(1:20, function(i) if (i > 20) never else if (i == 10) rare else used)
      function() c(used, rare, never)
    }
    a <- b <- d <- 1
    later <- lazily(a, b, d)
    a <- b <- d <- 2
    later()
  })
})

test_that("a user's own method or function of a builtin's name is the one that runs", {
  expect_exact({
    mean.numeric <- function(x, ...) -1 # nolint: object_name_linter.
    sqrt <- function(x) x + 1
    sapply(1:9, function(i) mean(c(i, 0.5)) + sqrt(i))
  })
})

test_that("the results of R's calls and native ones are joined, whatever R's are", {
  for (odd in list(2.5, 3L, c(a = 1), c(1, 2), "text", NULL, NA_real_)) {
    eval(bquote(expect_native(form = "sapply", partly = TRUE, {
      f <- function(i) if (i %% 7 == 0) eval(quote(.(odd))) else i / 2
      x <- stats::setNames(1:20, letters[1:20])
      list(
        sapply(x, f), sapply(x, f, simplify = FALSE), mapply(f, x), apply(matrix(x), 1, f),
        try(vapply(x, f, 0), silent = TRUE)
      )
    })))
  }
})

test_that("remainders of fractions are R's, for short and long divisors", {
  expect_native(form = "mapply", {
    grid <- expand.grid(a = c(sin(1:400) * 10^(1:400 %% 12 - 2), 1:20 / 10), b = c(1, 0.1, 0.75, 24, 2 * pi, -3, Inf))
    remainders <- mapply(function(a, b) a %% b, grid$a, grid$b)
  })
})
