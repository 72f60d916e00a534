# Runs the ALCHEMY paper's program in two fresh processes, without and with alchemy, and compares them.

here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
job <- readLines(file.path(here, "workloads", "trig_sum", "job.R"))
setup <- seq_len(match("# job", job))

run_job <- function(first_line) {
  paths <- tempfile(fileext = c(".R", ".rds"))
  writeLines(c(
    first_line, "size <- 1", job[setup], "started <- Sys.time()", job[-setup],
    "seconds <- as.numeric(Sys.time() - started, units = 'secs')",
    "saveRDS(list(seconds = seconds, result = result), commandArgs(TRUE)[1], compress = FALSE)"
  ), paths[1])
  if (system2(file.path(R.home("bin"), "Rscript"), shQuote(paths)) != 0) stop("the program failed", call. = FALSE)
  readRDS(paths[2])
}

writeLines(c("", job[-setup], ""))
plain <- run_job(NULL)
cat(sprintf("plain R:           %.3f s for n = %d\n", plain$seconds, length(plain$result)))
enabled <- run_job("library(alchemy); alchemy.enable()")
cat(sprintf("with alchemy:      %.3f s, compilation included\n", enabled$seconds))
cat(sprintf("speed-up:          %.1f\n", plain$seconds / enabled$seconds))
same <- identical(plain$result, enabled$result, num.eq = FALSE)
cat(sprintf("identical results: %s\n", same))
quit(status = as.integer(!same))
