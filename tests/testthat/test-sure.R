# Each loop is followed by `show()`, which prints all variables exactly. A number tells its site from the others.

preamble <- script(r"(
  show <- function(...) {
    values <- mget(c(...), globalenv(), ifnotfound = list("undefined"))
    path <- tempfile()
    dput(values, path, control = c("keepNA", "keepInteger", "showAttributes", "niceNames", "hexNumeric"))
    cat(c(...), tools::md5sum(path), "\n")
  }
  set.seed(1)
  n <- 37
  x <- runif(n)
  grid <- function() matrix(runif(n * n), n)
)")

# Gives the report of the run with two threads.
report_after_comparing <- function(text, eager = TRUE) {
  lines <- c(preamble, script(text))
  expected <- run_r(c("library(alchemy); invisible()", lines))
  expect_identical(expected[[length(expected)]], "exit status 0")
  settings <- function(threads) c(paste0("ALCHEMY_EAGER=", tolower(eager)), paste0("ALCHEMY_THREADS=", threads))
  for (threads in c(1L, 2L, 5L)) {
    expect_identical(run_r(c(enable_line, lines), env = settings(threads)), expected, info = paste(threads, "threads"))
  }
  report_of(c(enable_line, lines), env = settings(2L))
}

native_row <- function(report, marker) {
  rows <- rows_for(report, marker, "for")
  rows[rows$backend == "native", ]
}

expect_dopar <- function(report, markers) {
  for (marker in markers) {
    row <- native_row(report, marker)
    expect_match(row$skeleton, "DOPAR", info = paste(marker, row$reason))
    expect_no_match(row$reason, "needed R", info = marker)
  }
}

expect_serial <- function(report, marker, reason) {
  row <- native_row(report, marker)
  expect_no_match(row$skeleton, "DOPAR", info = marker)
  expect_match(row$reason, reason, fixed = TRUE, info = marker)
}

test_that("affine nests are distributed, interchanged and skewed", {
  report <- report_after_comparing(r"(
    A <- grid(); B <- grid(); C <- grid()
    for (i in 2:n) for (j in 2:n) {
      A[i, j] <- C[i, j - 1] + 101
      B[i, j] <- A[i - 1, j] / 2
      C[i, j] <- B[i, j - 1] / 3
    }
    show("A", "B", "C", "i", "j")
    for (i in 2:(n - 1)) for (j in 2:(n - 1)) A[i, j] <- (B[i - 1, j] + B[i + 1, j] + B[i, j - 1] + B[i, j + 1]) / 102
    show("A", "i", "j")
    out <- numeric(2 * n)
    for (i in 1:n) for (j in 1:n) {
      k <- i + j - 1
      out[k] <- out[k] + x[i] * x[j] * 103
    }
    show("out", "i", "j", "k")
    for (i in 2:(n - 1)) for (j in 2:(n - 1)) A[i, j] <- (A[i - 1, j + 1] + A[i, j - 1] + A[i + 1, j]) / 104
    show("A", "i", "j")
    for (i in 1:(n - 1)) for (j in (i + 1):n) {
      A[i, j] <- sqrt(sum((B[i, ] - B[j, ])^2)) * 105
      A[j, i] <- A[i, j]
    }
    show("A", "i", "j")
    for (i in 1:n) for (j in 1:n) for (k in 1:n) C[i, j] <- C[i, j] + A[i, k] * B[k, j] / 106
    show("C", "i", "j", "k")
    y <- z <- x
    for (i in n:2) {
      y[i - 1] <- z[i] * 107
      z[i - 1] <- x[i]
    }
    show("y", "z", "i")
    cube <- array(runif(6 * 7 * 8), c(6, 7, 8))
    for (i in 1:6) for (j in 2:7) for (k in 1:8) cube[i, j, k] <- cube[i, j - 1, k] / 108
    show("cube", "i", "j", "k")
    for (i in 1:n) A[i, i] <- A[i, 1] * 109
    show("A", "i")
    for (i in 1:n) A[i, ] <- A[i, ] / sum(A[i, ]) * 110
    show("A", "i")
    for (i in 1:12) for (j in i:9) A[, j] <- B[, j] * i
    show("A", "i", "j")
  )")
  expect_dopar(report, as.character(101:110))
  expect_identical(native_row(report, "102")$workers, 2L)
})

test_that("temporaries are private, and keep their last values", {
  report <- report_after_comparing(r"(
    A <- grid(); y <- x
    for (i in 1:n) {
      square <- x[i]^2
      if (x[i] < 0.3) rare <- i else if (x[i] > 201) never <- i
      y[i] <- square + 1
    }
    show("y", "i", "square", "rare", "never")
    for (i in 1:n) {
      total <- 202
      for (j in seq_len(n - i)) total <- total + A[j, i]
      y[i] <- total
    }
    show("y", "i", "j", "total")
    for (i in 1:n) {
      centred <- A[i, ] - 203
      y[i] <- sum(centred^2)
    }
    show("y", "i", "centred")
    for (i in 1:n) for (j in seq_len(n - i)) {
      product <- x[i] * x[j]
      A[j, i] <- product * 204
    }
    show("A", "i", "j", "product")
    for (i in 1:n) {
      if (x[i] > 0.5) next
      steps <- 0
      while (steps * x[i] < 2.05) steps <- steps + 1
      y[i] <- steps
    }
    show("y", "i", "steps")
    depth <- function(k) if (k < 1) 0 else depth(k - 1) + 1
    for (i in 1:n) y[i] <- depth(i) * 206
    show("y", "i")
  )")
  expect_dopar(report, c("201", "202", "203", "204", "2.05", "206"))
})

test_that("a loop that must stay serial runs natively, and the report names the variable", {
  report <- report_after_comparing(r"(
    total <- 0; y <- x
    for (i in 1:n) total <- total + x[i] * 301
    show("total")
    for (i in 2:n) y[i] <- y[i - 1] / 302
    show("y")
    for (i in 2:n) y[i - 1] <- y[i] * 303
    show("y")
    for (i in 1:n) {
      if (x[i] > 0.904) break
      y[i] <- 0
    }
    show("y", "i")
  )")
  expect_serial(report, "301", "`total` is read in one iteration and written in the previous one")
  expect_serial(report, "302", "`y` is read in one iteration and written in an earlier one")
  expect_serial(report, "303", "`y` is read in one iteration and overwritten in a later one")
  expect_serial(report, "0.904", "`break` or `return` may end it early")
})

test_that("subscripts that are not affine are tested for collisions", {
  report <- report_after_comparing(r"(
    to <- sample(n); y <- x; A <- grid()
    for (i in 1:n) y[to[i]] <- y[to[i]] / 401 + x[i]
    show("y", "i")
    for (i in 1:n) A[to[i], ] <- A[to[i], ] * 402 + i
    show("A", "i")
    to[n] <- to[n - 1]
    for (i in 1:n) y[to[i]] <- y[to[i]] / 403 + x[i]
    show("y", "i")
  )")
  expect_dopar(report, c("401", "402"))
  expect_match(native_row(report, "403")$reason, "`y` has subscripts that may meet", fixed = TRUE)
})

test_that("errors and warnings see the state that R's order leaves", {
  report <- report_after_comparing(r"(
    A <- grid(); B <- grid(); B[30, 9] <- -1
    failure <- try(for (i in 1:n) for (j in 1:n) {
      value <- B[i, j]
      if (value < 0) stop("negative")
      A[i, j] <- A[i, j] + value * 501
    }, silent = TRUE)
    show("A", "i", "j", "value")
    withCallingHandlers(
      for (i in 1:n) for (j in 1:n) A[i, j] <- A[i, j] + sqrt(B[i, j]) * 502,
      warning = function(w) {
        show("A", "i", "j")
        invokeRestart("muffleWarning")
      }
    )
    show("A", "i", "j")
    failure <- try(for (i in 1:(n + 1)) for (j in 1:n) B[i, j] <- B[i, j] * 503, silent = TRUE)
    show("B", "i", "j")
    counts <- rep(1L, n); counts[25] <- .Machine$integer.max
    for (i in 1:n) counts[i] <- counts[i] + 504L
    show("counts", "i")
    y <- x; x[28] <- NA
    for (i in 1:n) y[i] <- y[i] + x[i] * 505
    show("y", "i")
    B[30, 9] <- 1; B[2, 20] <- -1; B[5, 1] <- Inf
    failure <- try(for (i in 1:n) for (j in 1:n) {
      value <- B[i, j]
      if (value < 0) stop("negative")
      while (value > 0.507) value <- value / 2
      A[i, j] <- value
    }, silent = TRUE)
    show("A", "i", "j", "value")
    shrink <- function(k) if (k < 0) stop("too far") else if (k < 1) k else shrink(k - 1) / 2
    failure <- try(for (i in 1:n) y[i] <- y[i] + shrink(30 - i) * 506, silent = TRUE)
    show("y", "i")
  )")
  expect_match(rows_for(report, "501", "for")$skeleton, "DOPAR", all = FALSE)
  expect_dopar(report, "505")
})

test_that("a loop may be the first to use an argument", {
  report <- report_after_comparing(r"(
    scaled <- function(A, factor, spare = factor + 1) {
      for (i in 1:nrow(A)) for (j in 1:ncol(A)) A[i, j] <- A[i, j] * factor + 801
      print(i)
      for (i in 1:nrow(A)) if (A[i, 1] < 0) A[i, 1] <- spare * 802
      factor <- 0
      list(A, spare)
    }
    first <- scaled(grid(), n)
    second <- scaled(grid(), n)
    show("first", "second")
  )")
  expect_dopar(report, "801")
})

test_that("a line that shows progress now and then leaves the loop parallel", {
  report <- report_after_comparing(r"(
    A <- grid(); y <- x
    for (i in 1:n) {
      if (i %% 10 == 0) cat(i, j, sum(A), "\n")
      for (j in 1:n) A[i, j] <- A[i, j] + 701
    }
    show("A", "i", "j")
    for (i in 1:n) {
      half <- exp(x[i]) / 2
      y[i] <- half
      if (i %% 9L == 1L) cat(i, half, sum(y), 702, "\n")
    }
    show("y", "i", "half")
  )")
  expect_dopar(report, c("701", "702"))
})

test_that("only loops with enough work are rewritten, and long ones run in strips", {
  report <- report_after_comparing(eager = FALSE, r"(
    A <- matrix(runif(8e5), 1000)
    for (i in 1:1000) for (j in 2:800) {
      previous <- A[i, j - 1]
      A[i, j] <- A[i, j] + previous / 601
    }
    show("i", "j", "previous")
    cat(sprintf("%a", sum(A)), "\n")
    A[900, 5] <- -1
    failure <- try(for (i in 1:1000) for (j in 1:800) A[i, j] <- if (A[i, j] < 0) stop("negative") else 602, TRUE)
    cat(sprintf("%a", sum(A)), i, j, "\n")
    for (round in 1:300) for (i in 1:n) x[i] <- x[i] + round / 603
    show("x")
  )")
  expect_dopar(report, "601")
  expect_no_match(native_row(report, "603")$skeleton, "DOPAR")
})

test_that("an interrupt leaves whole iterations, in R's order", {
  skip_on_os("windows")
  lines <- script(r"(
    A <- matrix(0, 300, 300)
    system(sprintf("(sleep 1; kill -INT %d) &", Sys.getpid()))
    outcome <- tryCatch(
      for (round in 1:1e9) for (i in 1:300) for (j in 1:300) A[i, j] <- A[i, j] + 1,
      interrupt = function(condition) "interrupted"
    )
    in_order <- c(t(A))
    cat(outcome, !is.unsorted(rev(in_order)), all(in_order %in% c(round, round - 1)), "\n")
    cat(grepl("DOPAR", toString(alchemy.report()$skeleton)), "\n")
  )")
  output <- run_r(c(enable_line, lines), env = c("ALCHEMY_EAGER=true", "ALCHEMY_THREADS=2"))
  expect_identical(output, c("interrupted TRUE TRUE ", "TRUE ", "exit status 0"))
})
