test_that("for and repeat run natively with break, next and return", {
  expect_native(form = "for", {
    first_pair <- function(n, target) {
      for (a in 1:n) {
        if (a %% 2L == 0L) next
        b <- 0L
        repeat {
          b <- b + 1L
          if (b > a) break
          if (a * b == target) return(c(a, b))
        }
      }
      NULL
    }
    list(first_pair(50, 420), first_pair(5, 1000))
  })
})

test_that("while runs natively", {
  expect_native(form = "while", {
    n <- 27
    steps <- 0L
    while (n != 1) {
      n <- if (n %% 2 == 0) n / 2 else 3 * n + 1
      steps <- steps + 1L
    }
  })
})

test_that("a loop leaves its variables as R does, also when it is empty", {
  expect_native(form = "for", {
    for (i in 1:3) {
      for (j in seq_len(2 - i + 1)) inner <- j
      if (i == 2) rare <- i / 2
      if (i > 5) never <- 1
    }
  })
})

test_that("variables may change type, start as NULL and grow", {
  expect_native(form = "for", {
    best <- NA
    found <- NULL
    squares <- numeric(0)
    pieces <- list()
    for (i in 1:40) {
      if (is.na(best) || i %% 7 < best) best <- i %% 7
      if (i %% 3 == 0) found <- c(found, i)
      squares[i + i %/% 10] <- i^2
      pieces[[length(pieces) + 1]] <- list(i = i, so_far = found)
    }
  })
})

test_that("copies stay apart", {
  expect_native(form = "for", {
    a <- 1:20 / 2
    b <- a
    holder <- list(v = a)
    for (i in 1:20) {
      before <- b
      b[i] <- b[i] + a[21 - i]
      holder$v[i] <- before[max(i - 1, 1)]
    }
  })
})

test_that("lists of records and columns of data frames are read and written", {
  expect_native(form = "for", {
    cells <- lapply(c(1, 2, 3), function(k) list(total = numeric(5), count = 0))
    for (i in 1:30) {
      k <- i %% 3 + 1
      cells[[k]]$total <- cells[[k]]$total + i * 1:5
      cells[[k]]$count <- cells[[k]]$count + 1
    }
  })
  expect_native(form = "for", {
    d <- data.frame(g = factor(rep(c("a", "b"), 5)), day = as.Date("2024-01-01") + 0:9, x = 1:10 / 4)
    d$y <- 0
    kept <- d
    for (i in seq_len(nrow(d))) {
      if (d$g[i] == "a" && d$day[i] > d$day[3]) d$y[i] <- d[i, "x"] * 2 else d[i, "y"] <- as.integer(d$g[i])
    }
  })
})

test_that("complex numbers are native while they are finite", {
  expect_native(form = "for", {
    points <- complex(real = seq(-1.95, 0.5, by = 0.1), imaginary = 0.3)
    images <- complex(length(points))
    counts <- integer(length(points))
    for (k in seq_along(points)) {
      z <- 0i
      while (Mod(z) < 2 && counts[k] < 30L) {
        z <- z^2 + points[k]
        counts[k] <- counts[k] + 1L
      }
      images[k] <- exp(Conj(z) / points[k]) - sqrt(z) * Arg(z) + sum(points[1:k] * 2)
    }
  })
  expect_exact(for (z in c(1i, 0i, NA, Inf)) print(1 / z * z^3))
})

test_that("functions may call themselves", {
  expect_native(form = "for", {
    fib <- function(n) if (n < 2) n else fib(n - 1) + fib(n - 2)
    is_even <- function(n) if (n == 0) TRUE else is_odd(n - 1)
    is_odd <- function(n) if (n == 0) FALSE else is_even(n - 1)
    find <- function(x, value, low = 1L, high = length(x)) {
      if (low >= high) return(low)
      middle <- (low + high) %/% 2L
      if (x[middle] < value) find(x, value, middle + 1L, high) else find(x, value, low, middle)
    }
    out <- numeric(12)
    for (i in 1:12) out[i] <- fib(i) + is_even(i) + find(out, 5)
  })
})

test_that("loops read and assign the fields of environments, and read S3 and S4 objects", {
  expect_native(form = "for", {
    self <- list2env(list(total = 0, seen = numeric(9), rate = 0.5, weigh = function(x) x * 3))
    model <- structure(list(slope = 2, link = function(x) exp(-x)), class = "model")
    slots <- asS4(structure(list(), weights = 1:9 / 9))
    for (i in 1:9) {
      self$total <- self$total + self$weigh(i) * self$rate
      self$seen[i] <- model$link(self$total) * model$slope + slots@weights[i]
    }
    self <- mget(c("total", "seen"), self)
    rm(model)
  })
  expect_exact({
    a <- b <- list2env(list(n = 0))
    doubled <- function() b$n * 2
    for (i in 1:9) a$n <- doubled() + 1
    a <- b <- a$n
  })
})

test_that("R runs the one statement that native code cannot, and native code goes on", {
  expect_native(form = "for", partly = TRUE, {
    out <- matrix(0, 6, 6)
    shift <- 0
    for (i in 1:6) {
      for (j in 1:6) {
        if (i == j) cat("diagonal", i, sum(out), "\n")
        if (i == 3 && j == 4) assign("shift", 1L)
        out[i, j] <- sqrt(30 - i * j) + shift
        if (j > i + 2) break
      }
    }
  })
})

test_that("an error leaves the finished statements' results", {
  expect_exact({
    x <- numeric(9)
    for (i in 1:9) {
      x[i] <- i
      if (x[[i + 3]] > 0) x[1] <- -1
    }
  })
})

test_that("an error in a condition or a sequence is R's", {
  expect_exact(for (i in 1:9) if (c(1, 1, NA)[i] > 0) k <- i)
  expect_exact(for (i in 1:3) for (j in if (i < 3) 1:2 else sum) k <- i * j)
})

test_that("a loop that is mostly R's is handed back to it, and still returns from its function", {
  rows <- expect_exact(eager = FALSE, {
    f <- function() {
      s <- 0
      for (i in 1:20000) {
        if (i > 0) s <- s + length(attributes(i))
        if (i == 19000) return(s + i)
      }
    }
    f()
  })
  expect_identical(rows$backend[rows$form == "for"], "r")
})

test_that("a short loop changes a long vector in place", {
  skip_if_not(capabilities("profmem"))
  output <- run_r(c(
    enable_line, "x <- numeric(1e6)", "x[1] <- 1", "invisible(tracemem(x))", "before <- tracemem(x)",
    "for (i in 1:100) x[i] <- x[i] + i", "cat(identical(before, tracemem(x)), sum(x), alchemy.report()$backend, '\\n')"
  ))
  expect_identical(output[[1L]], "TRUE 5051 native ")
})

test_that("a list that is only stored in may hold anything, and is up to date whenever R looks", {
  expect_native(form = "for", partly = TRUE, {
    results <- list(first = sum, second = "text", quote(x), NULL)
    shared <- results
    for (i in 1:20) {
      results[[if (i == 5) 2 else length(results) + 1 + i %/% 20]] <- list(i = i, v = i / 1:6)
      if (i %% 7 == 0) cat(length(get("results")), "\n")
    }
    results[[1]] <- shared[[1]] <- NULL
  })
})

test_that("a loop may assign with `<<-`", {
  expect_native(form = "for", {
    hits <- 0
    bins <- integer(7)
    record <- function(x) {
      for (v in x) {
        if (v > 3) hits <<- hits + 1
        bins[v %% 7 + 1] <<- bins[v %% 7 + 1] + 1L
      }
      ls()
    }
    record(1:30)
  })
  expect_exact({
    n <- 0
    peek <- function() n
    count <- function(n_before = n) for (i in 1:9) n <<- peek() + 1
    hidden <- function(n) for (i in 1:9) n <<- n + 1
    c(count(), n, hidden(100), n)
  })
})

test_that("a long list of records is read on several threads, also with odd elements late in it", {
  expect_native(form = "for", {
    add_up <- function(records) {
      total <- 0
      for (k in seq_along(records)) total <- total + records[[k]]$id * records[[k]]$at[2]
      total
    }
    records <- .mapply(list, list(id = 1:30000, at = rep(list(c(0.5, 1, 2, 3, 4)), 30000)), NULL)
    plain <- add_up(records)
    records[[25000]]$at <- as.numeric(1:9)
    compact <- add_up(records)
    records[[29000]] <- list(id = 2.5, at = 1:2)
    records <- add_up(records)
  })
})

test_that("a missing value late in the sequence repeats no iteration", {
  expect_native(form = "for", {
    rounds <- 0
    for (v in c(1:20, NA_real_, 3)) rounds <- rounds + 1
    for (v in c(1:20, NaN, 3)) rounds <- rounds + 1
    for (k in 1:2) for (v in c(1:9, NA, k)) rounds <- rounds + if (is.na(v)) 100 else v
  })
})

test_that("the first round of an inner loop may turn a number into a complex number", {
  expect_native(form = "for", {
    escape <- function(point) {
      z <- k <- 0
      while (k < 20) {
        z <- z * z + point
        if (Mod(z) > 2) break
        k <- k + 1
      }
      k
    }
    out <- numeric(9)
    for (i in 1:9) out[i] <- escape(complex(real = i / 3 - 2.5, imaginary = 0.3))
  })
})

test_that("the first round of an inner loop may turn a number into a matrix", {
  expect_native(form = "for", {
    out <- numeric(9)
    for (i in 1:9) {
      total <- 0
      for (j in 1:i) {
        total <- total + matrix(j, 2, 3)
        if (j == 1) next
        if (j > 6) break
        extra <- j
      }
      out[i] <- total[2, 2]
    }
  })
})

test_that("the cases of a switch may assign, and time series and tibbles are read", {
  expect_native(form = "for", {
    y <- ts(1:12 / 4, frequency = 4)
    d <- data.frame(op = rep(c("add", "scale", "skip"), 4))
    class(d) <- c("tbl_df", "tbl", "data.frame")
    s <- 0
    for (k in 1:2) for (i in seq_len(nrow(d))) switch(d$op[i], add = s <- s + y[i], scale = s <- s * mean(y), NULL)
  })
})

test_that("a time series keeps its class where R keeps it, and a tibble refuses what R refuses", {
  expect_exact({
    y <- ts(1:12 / 4, frequency = 4)
    for (k in 1:3) whole <- y[]
    for (k in 1:3) picked <- (1:12)[ceiling(y)]
    for (k in 1:3) total <- sum(y, y)
  })
  skip_if_not_installed("tibble")
  expect_exact({
    d <- tibble::tibble(a = 1:3, b = c(2, 4, 8))
    for (k in 1:3) absent <- d[["c"]]
    for (k in 1:3) column <- d[[k %% 2L + 1L]]
    for (k in 1:3) rounded <- d[[1.5]]
  })
})

test_that("a loop in a function changes its own copy of an enclosing variable", {
  expect_native(form = "sapply", {
    total <- 0
    counts <- numeric(4)
    sums <- sapply(0:6, function(n) {
      for (i in seq_len(n)) for (j in 1:2) total <- total + i
      for (i in seq_len(n)) counts[i %% 4 + 1] <- counts[i %% 4 + 1] + 1
      total + counts[2]
    })
  })
  expect_native(form = "for", {
    x <- c(1, 2, 3)
    doubled <- function() {
      for (i in 1:3) x[i] <- 2 * x[i]
      x
    }
    for (k in 1:3) x <- x + doubled()
  })
})

test_that("a traceback shows the line of a statement that R has run for native code", {
  expect_native(form = "for", partly = TRUE, {
    text <- c("function(n) {", "s <- 0", "for (i in 1:n) {", "s <- s + i", "if (i == n) line <- here()", "}", "line }")
    here <- function() utils::getSrcLocation(sys.call())
    line <- eval(parse(text = text, keep.source = TRUE))(50)
    stopifnot(identical(line, 5L))
  })
})

test_that("a loop is not compiled for work that is all in statements that R must run", {
  rows <- expect_exact(eager = FALSE, {
    words <- lapply(1:300, function(i) c("a b", "c d"))
    for (pair in words) widths <- sapply(pair, function(text) 1 + 2 * nchar(toupper(text)) / 3 - 4)
  })
  loop <- rows[rows$form == "for", ]
  expect_identical(loop$backend, "r")
  expect_identical(loop$seconds, 0)
})
