alchemy.report <- function() {
  report <- list2DF(.Call(C_report))
  report <- report[order(-report$seconds), , drop = FALSE]
  rownames(report) <- NULL
  class(report) <- c("alchemy_report", class(report))
  report
}

shorten <- function(text, width) {
  text <- gsub("[[:space:]]+", " ", text)
  ifelse(nchar(text) > width, paste0(substr(text, 1L, width - 3L), "..."), text)
}

print.alchemy_report <- function(x, n = 20L, ...) {
  if (!identical(n, Inf) && !is_whole_number(n, 1L, .Machine$integer.max)) {
    refuse("`n`", "a positive whole number or Inf", n, sys.call())
  }
  if (!all(c("code", "form", "backend", "workers", "runs", "seconds", "reason") %in% names(x))) {
    print(as.data.frame(x), ...)
  } else if (nrow(x) == 0L) {
    cat("No loop, map or vector expression has been seen yet.\n")
  } else {
    writeLines(report_lines(x[seq_len(min(n, nrow(x))), ]))
    if (nrow(x) > n) cat("... and", nrow(x) - n, "more; print(n = Inf) shows all.\n")
  }
  invisible(x)
}

# A table with each site's reason under its code.
report_lines <- function(report) {
  figures <- paste(
    format(c("seconds", sprintf("%.4f", report$seconds)), justify = "right"),
    format(c("runs", format(report$runs, scientific = FALSE)), justify = "right"),
    format(c("backend", report$backend)),
    format(c("workers", report$workers), justify = "right"),
    format(c("form", report$form)),
    ""
  )
  indent <- nchar(figures[[1L]])
  width <- max(getOption("width") - indent, 20L)
  rows <- paste0(figures, shorten(c("code", report$code), width))
  reasons <- lapply(c("", report$reason), function(reason) {
    if (!is.na(reason) && nzchar(reason)) paste0(strrep(" ", indent), "# ", strwrap(reason, width - 2L))
  })
  unlist(Map(c, rows, reasons), use.names = FALSE)
}
