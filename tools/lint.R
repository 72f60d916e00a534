# Lints all R code but the workloads and transparency scripts, which are written as users write.

files <- list.files(c("R", "bench", "tests", "tools", "vignettes"), "[.](R|Rmd)$", recursive = TRUE, full.names = TRUE)
files <- grep("^(bench/workloads|tests/transparency)/", files, value = TRUE, invert = TRUE)
lints <- lapply(files, lintr::lint)
for (found in Filter(length, lints)) print(found)
cat(sprintf("lintr: %d lints in %d files\n", sum(lengths(lints)), length(files)))
quit(status = as.integer(any(lengths(lints) > 0)))
