# Runs code in plain R and under alchemy, in this process, and compares everything that it leaves behind.

# The rows of the report that `code` adds to or changes.
rows_added_by <- function(code) {
  key <- function(report) paste(report$code, report$form, report$backend, report$runs, report$seconds)
  before <- alchemy::alchemy.report()
  force(code)
  after <- alchemy::alchemy.report()
  after[!key(after) %in% key(before), ]
}

# Each run gets a copy of the code, so that it finds no function or site that an earlier one has touched.
run_both <- function(code, threads, eager) {
  copy <- function() unserialize(serialize(code, NULL))
  expected <- observe_run(copy(), new.env(parent = globalenv()))
  old <- options(alchemy.eager = eager, alchemy.threads = threads)
  on.exit(options(old))
  rows <- rows_added_by(actual <- alchemy::alchemy.run(observe_run(copy(), new.env(parent = globalenv()))))
  testthat::expect(
    is_exactly(expected, actual),
    paste0("differs from plain R:\n", describe_difference(expected, actual))
  )
  rows
}

# Expects R's results, whoever computes them, and gives the report's rows.
expect_exact <- function(code, threads = 2L, eager = TRUE) {
  invisible(run_both(substitute(code), threads, eager))
}

# Also expects a site of this form to have run natively: all of it, unless `partly`.
expect_native <- function(code, form, partly = FALSE, threads = 2L, eager = TRUE) {
  rows <- run_both(substitute(code), threads, eager)
  taken <- rows[rows$backend == "native" & rows$form == form, ]
  has_help <- grepl("^R (runs a part|makes some calls)", taken$reason)
  sites <- paste(rows$form, rows$backend, rows$reason, collapse = "\n")
  testthat::expect(
    nrow(taken) > 0L && any(has_help) == partly,
    sprintf("No `%s` site ran as expected:\n%s", form, sites)
  )
  invisible(taken)
}
