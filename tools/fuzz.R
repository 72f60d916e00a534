# Looks for differences from plain R in many more cases than the tests run.
#
# Usage: Rscript tools/fuzz.R TOPICS COUNT [SEED [THREADS]]
#
# TOPICS is `programs`, or a pattern for the names of the groups of templates in helper-fuzz-calls.R. COUNT is the
# number of programs, or of cases for each template. With FUZZ_REASONS=true it also lists why R had to step in.

arguments <- commandArgs(trailingOnly = TRUE)
number <- function(position, default) if (length(arguments) < position) default else as.integer(arguments[[position]])
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
fuzzer <- new.env(parent = as.environment("package:stats"))
helpers <- list.files(file.path(dirname(script), "..", "tests", "testthat"), "^helper-fuzz", full.names = TRUE)
for (helper in helpers) sys.source(helper, fuzzer, keep.source = FALSE)
invisible(loadNamespace("alchemy"))

set.seed(number(3L, 1L))
threads <- number(4L, 2L)
templates <- c(fuzzer$builtin_templates, fuzzer$subscript_templates)
cases <- if (arguments[[1L]] == "programs") {
  fuzzer$program_cases(number(2L))
} else {
  fuzzer$call_cases(templates[grepl(arguments[[1L]], names(templates))], number(2L))
}
results <- fuzzer$compare_cases(cases, threads, patience = 4)

different <- which(!is.na(results$difference))
cat(sprintf(
  "%d cases on R %s, %d different. Of the %d without a condition, %.0f%% were native and %.0f%% needed no help.\n",
  length(cases), getRversion(), length(different), sum(results$is_silent),
  100 * mean(results$is_native[results$is_silent]), 100 * fuzzer$native_share(results)
))

if (identical(Sys.getenv("FUZZ_REASONS"), "true")) {
  declined <- which(results$is_silent & !is.na(results$reason))
  by_reason <- split(declined, results$reason[declined])
  for (reason in head(names(sort(-lengths(by_reason))), 40L)) {
    examples <- vapply(cases[by_reason[[reason]]], function(case) gsub("\\s+", " ", fuzzer$case_text(case)), "")
    examples <- substr(examples[head(sample.int(length(examples)), 2L)], 1L, 200L)
    writeLines(c(paste(length(by_reason[[reason]]), reason), paste("     ", examples)))
  }
}

if (arguments[[1L]] == "programs") {
  size <- vapply(cases[different], function(case) nchar(deparse1(case$site)), 0L)
  for (at in head(different[order(size)], 8L)) {
    smallest <- list(fuzzer$shrink_case(cases[[at]], threads))
    report <- fuzzer$difference_reports(smallest, fuzzer$compare_cases(smallest, threads, patience = 4))
    if (length(report) == 0L) report <- c("Only sometimes:", fuzzer$difference_reports(cases[at], results[at, ]))
    writeLines(c(report, ""))
    flush(stdout())
  }
} else {
  template <- vapply(cases[different], `[[`, "", "template")
  shown <- different[ave(different, template, FUN = seq_along) <= 2L]
  writeLines(fuzzer$difference_reports(cases[shown], results[shown, ]), sep = "\n\n")
}
quit(status = as.integer(length(different) > 0L))
