for (threads in c(1L, 2L, 5L)) {
  test_that(sprintf("random programs agree with plain R on %d threads", threads), {
    set.seed(threads)
    expect_same_and_native(program_cases(300L), least_native_share = 0.7, threads = threads)
  })
}

test_that("a compact sequence may be both read and changed, under two names", {
  setup <- quote({
    changed <- 1:42
    read <- changed
  })
  site <- quote(for (i in 1:42) changed[i] <- read[43L - i])
  expect_same_and_native(list(list(setup = setup, site = site)), least_native_share = 1)
})

test_that("fused statements assign nothing when they are given up halfway", {
  setup <- quote({
    u <- replace(1:600 / 7, 590, NA)
    v <- 600:1
  })
  sites <- alist(
    {
      u <- u * 10
      u - 3L
    },
    {
      v <- v - 1L
      v <- abs(u[v])
    }
  )
  expect_same_and_native(lapply(sites, function(site) list(setup = setup, site = site)), least_native_share = 0)
})

test_that("a branch may turn a vector into a view that starts elsewhere", {
  site <- quote(sapply(1:3, function(n) {
    w <- x
    for (i in 1:3) if (i <= n) w <- rev(w)
    w
  }))
  expect_same_and_native(list(list(setup = quote(x <- sin(1:6)), site = site)), least_native_share = 1)
})

test_that("the comparison sees the sign of a zero, the kind of a NaN and the order of attributes", {
  expect_false(is_exactly(list(0), list(-1 * 0)))
  expect_false(is_exactly(list(NA_real_), list(NaN)))
  expect_false(is_exactly(list(structure(1, a = 1, b = 2)), list(structure(1, b = 2, a = 1))))
})

test_that("a case that gives something else the second time is reported", {
  skip_on_os("windows")
  case <- list(setup = NULL, site = quote(for (i in 1:2) name <- tempfile()))
  expect_match(compare_cases(list(case))$difference, "name")
})
