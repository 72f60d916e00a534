# Each function is called often enough to pass through both tiers.
in_both_tiers <- "each_tier <- function(f) print(unique(lapply(1:30, function(i) f())))"

for (mode in c("ALCHEMY_EAGER=true", "ALCHEMY_EAGER=false")) {
  test_that(paste("calls, frames and control flow are R's own:", mode), {
    expect_same_as_plain_r(env = mode, c(in_both_tiers, script(r"[
      x <- c(1, 4, 9)
      look <- function(v, ...) list(sys.call(), substitute(v), match.call(), sys.nframe(), ls(parent.frame()), v)
      look(sqrt(x) + 1, a = x * 2)
      each_tier(function() { local_one <- x * 2; look(sqrt(x) + local_one, b = 2) })
      passes_on <- function(...) look(x * 2 + 1, ...)
      each_tier(function() passes_on(a = 1))
      leaves <- function() { on.exit(cat("")); for (i in 1:5) for (j in 1:5) if (i * j == 6) return(c(i, j)); 0 }
      each_tier(leaves)
      each_tier(function() { tryCatch(for (i in 1:5) if (i == 3) return(i), error = stop); 0 })
      each_tier(function() { for (i in 1:5) { y <- sqrt(x) * i; tryCatch(if (i == 3) break, error = stop) }; y })
      each_tier(function() withVisible((function() y <- sqrt(x) * 2)()))
      each_tier(function() withVisible((function() { a <- sqrt(x); b <- a * a + 1; return(b * b - a) })()))
      each_tier(function() withVisible((function() for (i in 1:2) i)()))
      each_tier(function() tryCatch(sqrt(x - 5) * 2, warning = function(w) w))
      each_tier(function() tryCatch(sqrt(x) * nowhere, error = function(e) conditionMessage(e)))
      each_tier(function() matrix(x * 2 + 1, , 1)[, 1])
      lapply(1, function(i) list(sys.calls(), ls(parent.frame(), all.names = TRUE)))
      eval(quote(list(x * 2, sys.calls())))
      eval(expression(y <- x * 2, y + 1))
      apply(matrix(1:4, 2), 1, function(row) row * 2)
    ]")))
  })
}

test_that("functions print, compare and serialise as before", {
  expect_same_as_plain_r(script(r"[
    options(keep.source = TRUE)
    f <- function(x, n = 2) {
      for (i in seq_len(n)) x <- x * 2 + 1  # kept
      where()
    }
    where <- function() sys.call()
    f
    f(1)
    as.character(attr(f, "srcref"))
    for (i in 1:30) last <- f(1)
    last
    body(f)
    options(keep.source = FALSE)
    g <- function(x) x * 2 + 1
    h <- function(x) x * 2 + 1
    g(1)
    g
    identical(g, h)
  ]"))
  lines <- c("f <- function(n) for (i in 1:n) n", "a <- serialize(f, NULL)", "f(2)", "identical(a, serialize(f, NULL))")
  expect_identical(run_r(c(enable_line, lines)), c("[1] TRUE", "exit status 0"))
})

test_that("debug() and trace() work as before", {
  expect_same_as_plain_r(front_end = "interactive", script(r"[
    options(keep.source = FALSE)
    f <- function(x) { y <- x * 2; y + 1 }
    f(1)
    debug(f)
    f(2)
    n
    x * 100
    c
    undebug(f)
    debugonce(f)
    f(3)
    c
    g <- function(x) x * 2
    trace(g)
    g(1 + g(2))
    untrace(g)
    invisible(trace("g", quote(cat("in", x * 1, "\n")), print = FALSE))
    g(4)
  ]"))
})

test_that("operators keep the meaning that they had when R would have compiled", {
  expect_same_as_plain_r(script(r"[
    total <- function(n) { s <- 0; for (i in 1:n) s <- s + i * pi; s }
    total(3)
    `+` <- function(a, b) a - b
    pi <- 3
    total(3)
    later <- function(n) { s <- 0; for (i in 1:n) s <- s + i; s }
    later(3)
    for (i in 1:2) print(i + 5)
    rm(`+`)
    total(3)
    later(3)
  ]"))
})

test_that("saved functions run without the package, and with it", {
  path <- deparse(tempfile(fileext = ".rds"))
  saving <- run_r(c(enable_line, script(r"[
    make <- function() function(n) { s <- 0; for (i in 1:n) { s <- s + sqrt(i) * 7010; if (i == 4) return(s) } }
    cold <- make()
    warm <- function(n) { for (i in 1:n) n <- n + 1; n }
    invisible(warm(2))
    hot <- function(n) { for (i in 1:n) n <- sqrt(n) * 2; n }
    for (i in 1:50) { cat(""); hot(2) }
  ]"), sprintf("saveRDS(list(cold, warm, hot, lapply, eval), %s)", path)))
  expect_identical(saving, "exit status 0")

  using <- c(sprintf("f <- readRDS(%s)", path), script(r"[
    cat(f[[1]](9), f[[2]](4), f[[3]](4), f[[4]](4, sqrt)[[1]], f[[5]](quote(1 + 1)), "\n")
  ]"))
  results <- "43085.31 8 4 2 2 "
  expect_identical(run_r(c(using, "isNamespaceLoaded('alchemy')")), c(results, "[1] FALSE", "exit status 0"))
  expect_identical(run_r(c(enable_line, using)), c(results, "exit status 0"))
})

test_that("the hook survives constant garbage collection", {
  expect_same_as_plain_r(script(r"[
    f <- function(x) { a <- x * 2; b <- a + 1; if (b[1] > 0) c(identity(b * 2), (function(v) v + 1)(a)) }
    x <- c(1, 2)
    gctorture2(20)
    y <- f(x + 1); z <- local(sapply(y, function(v) v * 2))
    gctorture2(0)
    z
  ]"))
})

test_that("R's check of bytecode constants finds nothing", {
  lines <- c("f <- function(n) { for (i in 1:n) n <- sqrt(n) * 2; n }", "unique(sapply(rep(2, 50), f))")
  expect_same_as_plain_r(lines, env = "R_CHECK_CONSTANTS=1")
})
