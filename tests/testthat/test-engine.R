test_that("the cost model leaves small work to R, takes large work, and says why", {
  report <- report_of(env = character(), c(
    enable_line,
    "a <- sapply(1:3, function(i) i + 11)", "b <- sapply(1:1e5, function(i) i + 22)",
    "for (i in 1:3) a[i] <- 33", "for (i in 1:1e5) b[i] <- 44",
    "d <- sapply(1:1e4, function(i) format(i + 55))"
  ))
  row <- function(marker) as.list(rows_for(report, marker, c("sapply", "for"))[c("backend", "reason")])
  small <- list(backend = "r", reason = "there is too little work to gain anything")
  expect_identical(row("11"), small)
  expect_identical(row("33"), small)
  expect_identical(row("22")$backend, "native")
  expect_identical(row("44")$backend, "native")
  expect_identical(row("55"), list(backend = "r", reason = "`format` is not compiled"))
})

test_that("compiled code follows changes of types, functions and closures", {
  row <- expect_native(form = "for", {
    shape <- function(v) v * v
    energy <- function(x, gain) {
      s <- 0
      for (v in x) s <- s + gain * shape(v)
      s
    }
    first <- c(energy(1:9, 2), energy(1:9 / 2, 2L), energy(c(1:8, NA), 0.5))
    shape <- function(v) abs(v - 3)
    c(first, energy(1:9, 2))
  })
  expect_identical(row$runs, 4)
})

test_that("Ctrl-C stops native code, and leaves the finished iterations", {
  skip_on_os("windows")
  output <- run_r(script(r"(
    library(alchemy); alchemy.enable()
    interrupted <- function(work) {
      system(sprintf("sleep 0.3 && kill -INT %d", Sys.getpid()), wait = FALSE)
      tryCatch(work, interrupt = function(condition) cat("stopped\n"))
    }
    rounds <- total <- 0
    interrupted(repeat { rounds <- rounds + 1; total <- total + 2 })
    cat(rounds > 1e6, total == 2 * rounds, "\n")
    interrupted(sapply(1:8, function(i) { x <- i; while (x > 0) x <- x + 0.5; x }))
  )"))
  expect_identical(output, c("stopped", "TRUE TRUE ", "stopped", "exit status 0"))
})

test_that("values survive a collection at every allocation", {
  expect_native(form = "for", partly = TRUE, {
    tortured <- function(code) {
      gctorture2(20L)
      on.exit(gctorture(FALSE))
      code
    }
    records <- list(list(name = "a", x = c(p = 1, q = 2, r = 3, s = 4, t = 5)), list(name = "b", x = 1:6))
    tortured(for (k in 1:2) for (record in records) {
      records[[k]] <- list(name = record$name, x = record$x * 2)
      if (k == 2) last <- paste(record$name)
      scaled <- sapply(record$x, function(v) c(v, k))
    })
  })
})

test_that("a site keeps none of the data that it has worked on", {
  output <- run_r(c(enable_line, script(r"[
    megabytes <- function() sum(gc()[, 2])
    before <- megabytes()
    jobs <- function(x) {
      twice <- function(v) v * 2 + x[1]
      a <- do.call(sapply, list(x, twice))
      b <- sqrt(x) * a + 1
      for (i in seq_along(x)) b[i] <- twice(b[i])
      NULL
    }
    invisible(jobs(as.numeric(1:5e6) + 0.5))
    cat(megabytes() - before < 20, sum(alchemy.report()$backend == "native") >= 3, "\n")
  ]")))
  expect_identical(output[[1L]], "TRUE TRUE ")
})
