inputs <- quote({
  x <- sin(1:300) + 2
  counts <- (1:300 * 7L) %% 11L
  few <- c(a = 1.5, b = -2, c = 4)
  holes <- replace(x, c(7, 90), c(NA, NaN))
  groups <- factor(letters[counts %% 4L + 1L])
  gappy <- factor(counts, levels = 0:12)
  m <- matrix(x, 50)
  labelled <- matrix(1:6 / 2, 2, dimnames = list(rows = c("p", "q"), columns = c("u", "v", "w")))
  rows <- lapply(1:20, function(i) c(low = i, high = i^2))
  frame <- data.frame(a = x, b = counts)
  step <- function(a, b) a / 1.01 - b
})

test_that("base's other maps are sites of their own", {
  expect_cases(inputs, alist(
    Reduce = Reduce(step, x),
    Reduce = Reduce(step, x, right = TRUE),
    Reduce = Reduce(step, x, 100L, accumulate = TRUE),
    Reduce = Reduce(step, holes[-90], 100, right = TRUE, accumulate = TRUE),
    Reduce = Reduce(step, counts, accumulate = TRUE, right = TRUE),
    Reduce = Reduce("+", counts, accumulate = TRUE),
    Reduce = Reduce(step, 5L),
    Reduce = Reduce(step, rows, accumulate = TRUE),
    Reduce = Reduce(function(kept, v) if (v > 2.9) c(kept, v) else kept, x, NULL),
    Reduce = Reduce(function(s, v) list(n = s$n + 1L, total = s$total + v), x, list(n = 0L, total = 0)),
    Reduce = Reduce(function(s, v) list(a = s$b + v, b = s$a), counts, list(a = x, b = -x)),
    Reduce = Reduce(function(s, v) c(s, v), counts[1:9], accumulate = TRUE),
    Reduce = Reduce(function(s, v) invisible(s + v), x),
    Reduce(step, numeric()),
    Reduce(`*`, counts + 1L, accumulate = TRUE),
    Reduce(function(s, v) if (v > 2.99) stop("large") else s + v, x),
    Reduce(function(s, v) NULL, x[1:4], accumulate = TRUE),
    Reduce(function(s, v) list(v), x[1:4], list(1), accumulate = TRUE),
    Reduce(step, x, accumulate = TRUE, simplify = FALSE),
    Reduce(step, x, right = NA),
    Reduce(step, x, print(1), print(FALSE), print(TRUE)),
    Filter = Filter(function(v) v > 2, holes),
    Filter = Filter(function(v) v %% 2L, counts),
    Filter = Filter(function(row) row[["high"]] > 50, rows),
    Filter = Filter(function(v) c(v > 0, TRUE), few),
    outer = outer(few, x, function(a, b) exp(-(a - b)^2)),
    outer = outer(counts, few, function(a, b, power) a^power / max(b), power = 2),
    outer = outer(counts, counts, "-"),
    outer = outer(holes, few, `*`),
    outer(-x, c(0, NA)),
    outer(x, few, function(a, b) 1),
    outer(labelled, few, step),
    outer(numeric(), few, step),
    sweep = sweep(m, 2, colMeans(m)),
    sweep = sweep(m, 1, 1:50, "/"),
    sweep = sweep(labelled, 2, few, function(a, b, by) a - b * by, by = 2),
    sweep = sweep(m, 1, m[, 2]),
    sweep = sweep(m, 2, m[1, ]),
    sweep(m, 2, 1:4),
    sweep(labelled, "rows", 1:2, step),
    tapply = tapply(x, groups, function(v) sum(v^2)),
    tapply = tapply(x, list(groups, gappy), function(v) max(v) - min(v)),
    replicate = replicate(5, sum(x^2)),
    replicate = replicate(3, few * 2),
    replicate = replicate(2, labelled + 1),
    lapply = do.call(rbind, lapply(1:9, function(i) c(i, i^2)))
  ))
})

test_that("base's other maps run inside native code", {
  expect_compiled(inputs, alist(
    Reduce(`+`, x, 0L, accumulate = TRUE),
    Reduce(function(a, b) pmax(a, b), rows),
    Filter(function(v) v > 0, few),
    Filter(function(row) row[[1]] > 15, rows),
    outer(few, few, "+"),
    outer(1:3, few, function(a, b) a * b)[2, ],
    sweep(m, 2, m[1, ], "*"),
    split(x, gappy),
    split(setNames(x, as.character(groups)), groups),
    as.vector(tapply(x, groups, mean)),
    sum(tapply(counts, groups, function(v) max(v))),
    replicate(4, sum(few)),
    replicate(2, few, simplify = FALSE),
    sapply(few, function(v) c(one = v[[1]], two = 2)),
    vapply(few, function(v) c(v, 2), c(0, 0)),
    mapply(function(a, b, by) a + b * by, x, counts, MoreArgs = list(by = 2)),
    do.call(step, list(b = 2, a = few)),
    do.call("pmax", frame),
    do.call(max, rows),
    do.call(c, lapply(1:4, seq_len)),
    do.call(rbind, rows),
    do.call(cbind, lapply(x, function(v) c(v, 1L)))
  ), others = alist(
    tapply(x, gappy, sum),
    tapply(x, groups, sum),
    ncol(tapply(x, groups, sum)),
    do.call(rbind, lapply(1:3, seq_len)),
    do.call(c, rows),
    do.call(identity, list(quote(few))),
    replicate(2, labelled),
    apply(m, 1, function(row) c(a = row[[1]], b = 2))
  ))
})

test_that("purrr's maps are sites, also when it is loaded late", {
  skip_if_not_installed("purrr", "1.0.0")
  expect_cases(inputs, alist(
    map = purrr::map(few, ~ c(.x, 1)),
    map_dbl = purrr::map_dbl(holes, ~ . * 2),
    map_dbl = purrr::map_dbl(counts, function(v, by) v + by, by = 1L),
    map_int = purrr::map_int(few, ~ round(.x)),
    map_lgl = purrr::map_lgl(holes, ~ .x > 2),
    map_chr = purrr::map_chr(few, ~ if (.x > 0) "up" else "down"),
    map_dbl = purrr::map_dbl(frame, ~ mean(.x)),
    map2_dbl = purrr::map2_dbl(few, 2, ~ .x^.y),
    pmap_dbl = purrr::pmap_dbl(frame, function(b, a) a - b),
    pmap = purrr::pmap(list(few, 1:3, 2), ~ ..1 * ..2 + ..3),
    imap_dbl = purrr::imap_dbl(x, ~ .x * .y),
    map_dbl = (function(by) purrr::map_dbl(x, ~ .x * by))(print(2)),
    map_dbl = purrr::map_dbl(x, function(v) sqrt(2.99 - v)),
    purrr::map_dbl(few, function(v) if (v < 0) stop("negative") else v),
    purrr::map_dbl(few, function(v) if (v < 0) c(v, v) else if (v > 2) print(v) else v),
    purrr::map_int(few, ~ .x),
    purrr::map_lgl(few, ~ NULL),
    purrr::map2(few, 1:2, step),
    purrr::map(rows, "low"),
    purrr::map_dbl(numeric(), ~ .x)
  ))
  report <- report_of(c(enable_line, "y <- purrr::map_dbl(1:9, ~ .x / 7001)"))
  expect_identical(rows_for(report, "7001", "map_dbl")$backend, "native")
})

test_that("purrr's maps run inside native code", {
  skip_if_not_installed("purrr", "1.0.0")
  expect_compiled(call("{", inputs, quote(library(purrr))), alist(
    map(few, ~ .x + 1),
    purrr::map_dbl(counts, ~ .x),
    map_int(holes, function(v) v > 2),
    map_lgl(rows, ~ .x[[1]] > 3),
    map2_dbl(few, 2, `^`),
    pmap_dbl(frame, function(b, a) a - b),
    imap(few, ~ if (.y == "b") 0 else .x),
    imap_int(x, ~ .y)
  ), others = alist(map_int(few, ~ .x), map_dbl(rows, "low"), map2(1, few, step), map_lgl(counts, ~ .x)))
})

test_that("foreach runs natively and leaves its variables behind", {
  skip_if_not_installed("foreach")
  expect_cases(call("{", inputs, quote(library(foreach))), alist(
    foreach = foreach(i = 1:5) %do% sqrt(i),
    foreach = foreach(v = x, k = counts, .combine = c) %do% {
      scaled <- v * k
      if (k > 5) large <- k
      scaled + 1
    },
    foreach = foreach(i = 1:205, .combine = rbind) %do% c(a = i, b = i / 2),
    foreach = foreach(row = rows, .combine = "cbind", .init = 0) %do% (row * 2),
    foreach = foreach(i = 1:6, .combine = c) %do% {
      copy <- m
      copy[, i] <- 0
      for (j in 1:3) total <- sum(copy[j, ])
      total
    },
    foreach = foreach(v = x, .combine = "+") %do% v^2,
    foreach = (function(by) foreach(i = 1:9, .combine = max) %do% (i * by))(print(2)),
    {
      total <- 0
      foreach(i = 1:5, .combine = c) %do% (total <- total + i)
    },
    {
      peek <- function() i
      foreach(i = 1:5, .combine = c) %do% (peek() + 1)
    },
    {
      counter <- new.env()
      counter$n <- seen <- 0
      note <- function(by) counter$n <- seen <<- counter$n + by
      c(foreach(i = 1:5, .combine = c) %do% note(i), counter$n)
    },
    foreach(i = 1:40) %do% if (i == 2) rare <- i,
    foreach(i = 1:5) %do% if (i == 3) stop("three") else i,
    foreach(i = 1:5, .combine = c) %do% sqrt(3 - i),
    foreach(i = 1:5, .combine = "+") %do% seq_len(i),
    foreach(i = 1:5, j = 1:3, .combine = function(a, b) print(a - b)) %do% (i + j),
    foreach(i = 1:3) %:% foreach(j = 1:2) %do% (i * j)
  ))
})

test_that("disabling takes the twins out of packages", {
  skip_if_not_installed("purrr", "1.0.0")
  output <- run_r(script(r"(
    hooks <- function() lengths(lapply(c("purrr", "foreach"), function(name) getHook(packageEvent(name, "onLoad"))))
    originals <- c(Reduce, outer, sweep, purrr:::call_with_cleanup)
    code <- function() lapply(originals, function(f) .Call(alchemy:::C_body_code, f))
    same <- function(a, b) identical(serialize(a, NULL), serialize(b, NULL))
    before <- list(code(), hooks())
    alchemy::alchemy.enable()
    during <- code()
    alchemy::alchemy.disable()
    cat(mapply(same, before[[1]], during), same(before, list(code(), hooks())), "\n")
  )"))
  expect_identical(output[[1L]], "FALSE FALSE FALSE FALSE TRUE ")
})
