for (topic in names(subscript_templates)) {
  test_that(sprintf("%s with every kind of subscript agrees with plain R", topic), {
    set.seed(1L)
    expect_same_and_native(call_cases(subscript_templates[topic], 15L), least_native_share = 0.3)
  })
}

test_that("subscripts that are NA or new names need no help from R", {
  setup <- quote({
    x <- c(1.5, NA, -3, 0, 8, 2)
    keys <- c("b", "z", "a", "z", "y", "b")
    counts <- c(a = 1, b = 0)
  })
  calls <- alist(x[x > 0], x[match(keys, c("a", "b"))], counts[keys[i]], counts[c(NA, 1L)], counts[rep(keys[1], 6)])
  loops <- alist(
    for (i in 1:3) x[x > i] <- i,
    for (i in 1:3) keys[i] <- NA,
    for (key in keys) counts[key] <- if (is.na(counts[key])) 1 else counts[key] + 1,
    for (key in keys) counts[[key]] <- length(counts)
  )
  cases <- c(cases_of(setup, calls), lapply(loops, function(site) list(setup = setup, site = site)))
  expect_same_and_native(cases, least_native_share = 1)
})

test_that("a number that is replaced whole keeps a name that it has only in some rounds", {
  site <- quote(for (i in 1:2) {
    x <- if (i == 2L) named else TRUE
    x[] <- rev(x)
  })
  expect_same_and_native(list(list(setup = quote(named <- c(b = 1L)), site = site)), least_native_share = 1)
})

test_that("odd corners of subscripts are as in plain R", {
  setup <- quote({
    nothing <- NULL
    measured <- structure(1:6, unit = "s", names = letters[1:6])
    partly_named <- stats::setNames(1:6, c("a", NA, "c", "d", "e", "f"))
    frame <- data.frame(a = 1:6, b = 0)
    frame$b <- 1:6
    m <- matrix(1:6, 2)
    no_names <- character()
  })
  statements <- alist(
    nothing[logical()] <- numeric(), measured["a"] <- 0, partly_named[["NA"]] <- 1.5, frame[-(1:6), 1] <- 0.5,
    part <- m[1, no_names]
  )
  cases <- lapply(statements, function(statement) list(setup = setup, site = bquote(for (i in 1:2) .(statement))))
  expect_same_and_native(cases, least_native_share = 0)
})
