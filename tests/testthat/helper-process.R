# The hook changes a whole R process, so its tests run scripts in new ones.

enable_line <- "library(alchemy); alchemy.enable()"

# The lines of a raw string, without the indentation that they share.
script <- function(text) {
  lines <- strsplit(text, "\n", fixed = TRUE)[[1L]]
  lines <- lines[nzchar(trimws(lines))]
  substring(lines, min(regexpr("[^ ]", lines)))
}

write_script <- function(lines, line_end = "\n") {
  path <- tempfile(fileext = ".R")
  writeLines(enc2utf8(lines), path, sep = line_end, useBytes = TRUE)
  path
}

r_program <- function(name) {
  file.path(R.home("bin"), name)
}

# The output of a script, with errors and warnings in their places and the exit status last.
run_r <- function(lines, front_end = "Rscript", env = "ALCHEMY_EAGER=true", line_end = "\n") {
  path <- write_script(lines, line_end)
  output <- tempfile()
  on.exit(unlink(c(path, output)))
  env <- c(env, "R_TESTS=", paste0("R_LIBS=", shQuote(paste(.libPaths(), collapse = .Platform$path.sep))))
  run <- function(program, arguments, ...) {
    system2(r_program(program), arguments, stdout = output, stderr = output, env = env, timeout = 120, ...)
  }
  status <- switch(front_end,
    Rscript = run("Rscript", c("--vanilla", path)),
    pipe = run("R", c("--vanilla", "--quiet"), stdin = path),
    interactive = run("R", c("--vanilla", "--quiet", "--interactive", "--no-readline"), stdin = path),
    batch = system2(r_program("R"), c("CMD BATCH --vanilla --quiet --no-timing", path, output), env = env)
  )
  c(readLines(output, warn = FALSE, encoding = "UTF-8"), paste("exit status", status))
}

# What alchemy.report() gives at the end of a script.
report_of <- function(lines, ...) {
  path <- tempfile(fileext = ".rds")
  on.exit(unlink(path))
  output <- run_r(c(lines, sprintf("saveRDS(alchemy::alchemy.report(), %s)", deparse(path))), ...)
  if (!file.exists(path)) stop("the script failed:\n", paste(output, collapse = "\n"))
  readRDS(path)
}

# A site is known by a name or number that appears in no other.
rows_for <- function(report, marker, form) {
  report[grepl(marker, report$code, fixed = TRUE) & report$form %in% form, ]
}

expect_taken <- function(report, marker, form) {
  testthat::expect(
    "native" %in% rows_for(report, marker, form)$backend,
    sprintf("No `%s` site with `%s` ran natively. The sites were:\n%s", form[[1L]], marker, toString(report$code))
  )
}

expect_not_offered <- function(report, marker) {
  testthat::expect_false(any(grepl(marker, report$code, fixed = TRUE)), label = paste("an offer of", marker))
}

# The first line differs between the two runs, so front ends that echo it must not compare it.
expect_same_as_plain_r <- function(lines, ..., after_enabling = "") {
  output_after <- function(first_line) {
    output <- run_r(c(paste0(first_line, after_enabling), lines), ...)
    output[!grepl(first_line, output, fixed = TRUE)]
  }
  testthat::expect_identical(output_after(enable_line), output_after("library(alchemy); invisible()"))
}
