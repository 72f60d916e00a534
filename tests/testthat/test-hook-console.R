awkward_input <- c(script(r"[
  x <- c(1, 4, 9); sqrt(x) + 1; y <- x * 2
  .Last.value
  x * 2; f <- function(v) {
    v + 1  # a comment
  }; f(x)
  for (i in 1:2) {
    text <- "two
  lines; here"
    print(text)
  }
  invisible(x + 1)
  (y <- x + 2)
  x + 1.0L
  as.integer(paste(x + 1, "a"))
  # only a comment
  x + 1:2
  f
  if (x[1] * 2 > 5) "big"
  for (i in 1:3) for (j in 1:3) { print(j); if (j == 2) return(0) }
]"), "", paste0("sum(x * ", paste(rep("1 + 2", 20), collapse = paste(strrep(" ", 500), "-")), ")"))

for (front_end in c("Rscript", "pipe", "interactive", "batch")) {
  test_that(paste("echo, visibility and warnings are R's own:", front_end), {
    expect_same_as_plain_r(awkward_input, front_end = front_end)
  })
}

test_that("errors read the same, and the console carries on", {
  expect_same_as_plain_r(front_end = "interactive", script(r"[
    x <- c(1, 4, 9)
    x * 2; stop("first"); x * 3
    x * nowhere
    nothing(x * 2)
    if (x * NA > 1) x * 2 else x * 3
    if (NULL) for (i in 1:2) print(i)
    switch(x * 2, x * 3)
    x[[5]][[2]] <- x * 2
    log(x * 2, "a")
    sum(x * 2, "a")
    x * 2 +* 3
    for (i in 1:2) {
      x )
    x * nchar("\q")
    fails <- function(v) { w <- v * 2; stop("inside") }
    print(fails(x + 1))
    traceback()
    lacks <- function(v) v * 2 + absent
    lacks(x)
    joins <- function(v) c(v, x * 2)
    joins()
    c(nowhere, x * 2)
    (function() return(x * 2, 1))()
    x[1] > 0 && x * "a"
    for (i in 1:3) if (i == 2) stop("at ", i)
    x * 4
  ]"))
})

test_that("a failing script shows the same calls and status", {
  expect_same_as_plain_r(c("g <- function(v) stop('no')", "f <- function(v) { w <- v * 2; g(w + 1) }", "y <- f(2)"))
})

test_that("a statement that begins on the line that enables alchemy is left whole", {
  expect_same_as_plain_r(c("  for (i in 1:2) print(i)", "}", "body(f)", "f()"), after_enabling = "; f <- function() {")
})

test_that("input that is read by the program is not taken for code", {
  expect_same_as_plain_r(front_end = "pipe", c("n <- 2", "text <- readLines(stdin(), n * 1)", "n * 2", "n * 3", "text"))
})

test_that("input may end in the middle of a statement", {
  expect_same_as_plain_r(c("x <- 1", "for (i in 1:2) {", "  x * 2"))
})

test_that("CRLF line ends and accents survive", {
  lines <- c("x <- 2", "for (i in 1:2) {", "  word <- \"caf\u00e9\"", "}", "c(word, Encoding(word), nchar(word) * x)")
  expect_same_as_plain_r(lines, line_end = "\r\n")
  expect_same_as_plain_r(lines, front_end = "interactive", env = "LC_ALL=C.UTF-8")
})

test_that("an assigned value is not copied when it is changed", {
  skip_if_not(capabilities("profmem"))
  expect_same_as_plain_r(script(r"[
    x <- as.numeric(1:10)
    y <- x * 2 + 1
    invisible(NULL); before <- tracemem(y); untracemem(y)
    y[1] <- 0
    identical(tracemem(y), before)
  ]"))
})

test_that("statements after disable() on the same line still run", {
  expect_same_as_plain_r(c("x <- 2", "x * 2; alchemy.disable(); x * 3", "x * 4", "ls(.AutoloadEnv, all.names = TRUE)"))
})
