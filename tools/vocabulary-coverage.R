# Prints what share of the numeric calls in call-counts.csv is to builtins, and the commonest that are not.
#
#   Rscript tools/vocabulary-coverage.R [FILE]
#
# FILE lists the supported functions, one a line. Without it they are those of the installed alchemy.

file <- commandArgs(trailingOnly = TRUE)
supported <- if (length(file) > 0) readLines(file[[1]]) else .Call(asNamespace("alchemy")$C_builtins)$name

here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
counts <- read.csv(file.path(here, "call-counts.csv"), check.names = FALSE)
unlabelled <- counts[["function"]][!counts$kind %in% c("numeric", "blas", "random", "other")]
if (length(unlabelled) > 0) stop("call-counts.csv gives no kind for ", toString(unlabelled), call. = FALSE)
numeric <- counts[counts$kind == "numeric", ]

is_supported <- numeric[["function"]] %in% supported
# Operators and syntax are most of all calls, and would hide a poor choice of functions.
is_named <- grepl("^[[:alpha:].]", numeric[["function"]]) &
  !numeric[["function"]] %in% c("if", "for", "while", "repeat", "break", "next", "function", "return")
total <- function(rows) sum(numeric$calls[rows])
percentage <- function(rows) 100 * total(rows & is_supported) / total(rows)
cat(sprintf("%.1f%% of %d numeric calls are to builtins\n", percentage(TRUE), total(TRUE)))
cat(sprintf("%.1f%% of %d to named functions (not operators or syntax)\n\n", percentage(is_named), total(is_named)))

once_added <- function(rows) percentage(rows) + 100 * cumsum(numeric$calls * (rows & !is_supported)) / total(rows)
numeric$all_once_added <- round(once_added(TRUE), 1)
numeric$named_once_added <- round(once_added(is_named), 1)
print(head(numeric[!is_supported, setdiff(names(numeric), c("package", "kind"))], 50), row.names = FALSE)
