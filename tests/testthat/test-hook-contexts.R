for (front_end in c("Rscript", "pipe", "interactive", "batch")) {
  test_that(paste("statements at top level are caught:", front_end), {
    lines <- c(enable_line, set_up_x, loop_site(7010L), vector_site(7011L), map_site(7012L), all_sites(7020L))
    report <- report_of(lines, front_end = front_end)
    expect_all_taken(report, 7010L)
    expect_all_taken(report, 7020L)
  })
}

test_that("every self-test passes", {
  expect_identical(run_r(c(enable_line, "names(which(!alchemy:::hook$works))")), c("character(0)", "exit status 0"))
})

test_that("sites are caught inside blocks, branches and arguments", {
  report <- report_of(c(enable_line, set_up_x, with_sites(r"[
    {
      SITES(7010)
    }
    local({ SITES(7020) })
    timing <- system.time({ SITES(7030) })
    if (length(x) > 1) { SITES(7040) } else stop("not reached")
    switch("b", a = stop("not reached"), b = { SITES(7050) })
    tryCatch({ SITES(7060) }, error = stop)
    with(list(x = x), { SITES(7070) })
    base::invisible({ SITES(7080) })
    table <- data.frame(x)
    table$y <- sqrt(x) * 7090
    text <- format(sqrt(x) * 7100)
    k <- 0
    while (k < 7110) k <- k + 1
    repeat { k <- k + 1; if (k > 7120) break }
  ]")))
  for (id in seq(7010L, 7080L, by = 10L)) expect_all_taken(report, id)
  expect_taken(report, "7090", "vector")
  expect_taken(report, "7100", "vector")
  expect_taken(report, "7110", "while")
  expect_taken(report, "7120", "repeat")
})

test_that("every kind of map is caught, however it is reached", {
  report <- report_of(c(enable_line, set_up_x, script(r"[
    a <- sapply(x, function(v) v * 7010)
    a <- base::vapply(x, function(v) v * 7020, 0)
    a <- mapply(function(v, w) v * w * 7030, x, x)
    a <- Map(function(v, w) v * w * 7040, x, x)
    a <- apply(matrix(x, 100), 1, function(row) sum(row) * 7050)
  ]")))
  expect_taken(report, "7010", c("sapply", "lapply"))
  expect_taken(report, "7020", "vapply")
  expect_taken(report, "7030", "mapply")
  expect_taken(report, "7040", c("Map", "mapply"))
  expect_taken(report, "7050", "apply")
})

test_that("functions are caught on their first call", {
  report <- report_of(c(set_up_x, with_sites(r"[
    defined_before <- function(x) { SITES(7010) }
    compiled_before <- compiler::cmpfun(function(x) { SITES(7020) })
    run_before <- function(x) { SITES(7030) }
    run_before(x)
    library(alchemy); alchemy.enable()
    do.call(defined_before, list(x))
    do.call(compiled_before, list(x))
    run_before <- function(x) { SITES(7030) }
    run_before(x)
    defined_after <- function(x) { SITES(7040) }
    defined_after(x)
    outer <- function(x) { inner <- function(x) { SITES(7050) }; do.call(inner, list(x)) }
    outer(x)
    make <- function() function(x) { SITES(7060) }
    make()(x)
    describe <- function(x) UseMethod("describe")
    describe.default <- function(x) { SITES(7070) }
    describe(x)
    invisible(setGeneric("area", function(x) standardGeneric("area")))
    setMethod("area", "numeric", function(x) { SITES(7080) })
    area(x)
    small <- function(x) sqrt(x) * 7090
    a <- do.call(small, list(x))
  ]")))
  for (id in seq(7010L, 7080L, by = 10L)) expect_all_taken(report, id)
  expect_taken(report, "7090", "vector")
})

test_that("a function is still caught once it is compiled", {
  report <- report_of(c(enable_line, set_up_x, with_sites(r"[
    late <- function(x, is_due) { cat(""); if (is_due) { SITES(7010) } }
    for (call in 1:100) late(x, call == 100)
  ]")))
  expect_all_taken(report, 7010L)
})

test_that("a site that has backed off is woken", {
  report <- report_of(env = "ALCHEMY_EAGER=false", c(enable_line, script(r"[
    scale <- function(x) { cat(""); sqrt(x) * 7010 }
    drive <- function(n) for (i in seq_len(n)) scale(2)
    is_native <- function() any(with(alchemy.report(), backend == "native" & form == "vector"))
    drive(5000)
    large <- runif(1e6)
    for (attempt in 1:200) { Sys.sleep(0.02); do.call(scale, list(large)); if (is_native()) break }
  ]")))
  expect_taken(report, "7010", "vector")
})

test_that("source() is caught, also when it is what enables alchemy", {
  enabling <- write_script(c(enable_line, set_up_x, all_sites(7010L)))
  later <- write_script(all_sites(7020L))
  local <- write_script(all_sites(7030L))
  report <- report_of(c(
    sprintf("source(%s)", deparse(enabling)),
    sprintf("source(%s, keep.source = TRUE)", deparse(later)),
    sprintf("sys.source(%s, new.env())", deparse(local))
  ))
  for (id in c(7010L, 7020L, 7030L)) expect_all_taken(report, id)
})

test_that("knitr is caught, also when a chunk enables alchemy", {
  skip_if_not_installed("knitr")
  chunk <- function(...) c("```{r}", ..., "```")
  document <- write_script(c(chunk(enable_line, set_up_x, all_sites(7010L)), chunk(all_sites(7020L))))
  report <- report_of(sprintf("text <- knitr::knit(text = readLines(%s), quiet = TRUE)", deparse(document)))
  expect_all_taken(report, 7010L)
  expect_all_taken(report, 7020L)
})

test_that("a loop in the statement that enables alchemy is caught", {
  report <- report_of(c(set_up_x, sprintf("{ %s; %s }", enable_line, loop_site(7010L))))
  expect_taken(report, "7010", "for")
})

test_that("a package is touched only if it opts in", {
  source <- file.path(tempfile(), "guest")
  library <- tempfile()
  dir.create(file.path(source, "R"), recursive = TRUE)
  dir.create(library)
  writeLines(c("Package: guest", "Version: 1.0"), file.path(source, "DESCRIPTION"))
  writeLines("export(outside, inside, asking)", file.path(source, "NAMESPACE"))
  writeLines(con = file.path(source, "R", "guest.R"), with_sites(r"[
    outside <- function(x) { SITES(7010) }
    inside <- function(x) { SITES(7020) }
    helper <- function(x) { SITES(7030) }
    asking <- function(x) alchemy::alchemy.run(helper(x))
  ]"))
  install <- c("CMD INSTALL --no-test-load -l", library, source)
  expect_identical(system2(r_program("R"), install, stdout = FALSE, stderr = FALSE, env = "R_TESTS="), 0L)

  report <- report_of(c(
    sprintf("library(guest, lib.loc = %s)", deparse(library)), set_up_x, "asking(x)",
    enable_line, "outside(x)", "alchemy.enable(packages = 'guest')", "inside(x)"
  ))
  expect_not_offered(report, "701")
  expect_all_taken(report, 7020L)
  expect_all_taken(report, 7030L)
})

test_that("code that R must run itself is not offered", {
  report <- report_of(c(enable_line, set_up_x, script(r"[
    for (i in 1:300) x[i] <- 7010 * -0
    for (i in 1:300) { x[i] <- 7020; if (i < 0) browser() }
    y <- eval(str2lang(paste(c(7030, rep("x", 300)), collapse = " + ")))
    quoted <- quote(sqrt(x) * 7040)
  ]")))
  for (marker in c("7010", "7020", "7030", "7040")) expect_not_offered(report, marker)
})

test_that("maps and direct calls are caught with R's JIT off", {
  lines <- c(enable_line, set_up_x, with_sites("f <- function(x) { SITES(7010) }"), "do.call(f, list(x))")
  expect_all_taken(report_of(lines, env = c("ALCHEMY_EAGER=true", "R_ENABLE_JIT=0")), 7010L)
})
