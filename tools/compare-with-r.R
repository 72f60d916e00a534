# Runs R scripts with and without alchemy, and compares stdout, stderr and exit status.
#
#   Rscript tools/compare-with-r.R [--default] [FILE | FOLDER ...]     default: tests/transparency
#
# The cost model is off (ALCHEMY_EAGER=true) unless --default is given. A script's line
# "# expect: native" says that native code must have run its loop or map, unless not-yet-native.txt
# beside it lists the script. Other expectations ask only for the same result.
# Uses the R that runs it and the alchemy on its library path. Exits 1 if any script fails.

time_limit <- 60
loop_words <- c(
  "for", "while", "repeat", "lapply", "sapply", "vapply", "mapply", "Map", "apply", "tapply",
  "replicate", "Reduce", "Filter", "outer"
)

prelude <- function(enabled, report_path) {
  lines <- "options(showErrorCalls = FALSE)"
  if (enabled) {
    save_report <- sprintf("function(e) saveRDS(alchemy::alchemy.report(), %s)", deparse(report_path))
    lines <- c(
      lines, "library(alchemy)",
      sprintf("invisible(reg.finalizer(asNamespace('alchemy'), %s, onexit = TRUE))", save_report),
      "alchemy.enable()"
    )
  }
  paste(lines, collapse = "; ")
}

run <- function(script, enabled, eager) {
  dir <- tempfile()
  dir.create(file.path(dir, "cwd"), recursive = TRUE)
  home <- setwd(file.path(dir, "cwd"))
  on.exit({
    setwd(home)
    unlink(dir, recursive = TRUE)
  })
  report_path <- file.path(dir, "report.rds")
  writeLines(c(prelude(enabled, report_path), script), "../case.R")
  status <- suppressWarnings(system2(
    file.path(R.home("bin"), "Rscript"), "../case.R",
    stdout = "../stdout", stderr = "../stderr", timeout = time_limit,
    env = if (eager) "ALCHEMY_EAGER=true"
  ))
  list(
    seen = list(
      status = status,
      stdout = readLines("../stdout", warn = FALSE),
      stderr = readLines("../stderr", warn = FALSE)
    ),
    report = if (file.exists(report_path)) readRDS(report_path)
  )
}

first_difference <- function(plain, enabled) {
  for (stream in c("stderr", "stdout", "status")) {
    a <- plain[[stream]]
    b <- enabled[[stream]]
    if (identical(a, b)) next
    at <- Position(function(i) !identical(a[i], b[i]), seq_len(max(length(a), length(b))))
    return(sprintf("%s differs at line %d\n    R:       %.160s\n    alchemy: %.160s", stream, at, a[at], b[at]))
  }
  NULL
}

ran_natively <- function(script, report) {
  rows <- report$backend == "native"
  # Set-up code holds vector expressions too, so where there is a loop or a map, that must be what ran.
  if (any(loop_words %in% all.names(parse(text = script)))) rows <- rows & report$form != "vector"
  any(rows)
}

is_excused <- function(path) {
  listing <- file.path(dirname(path), "not-yet-native.txt")
  file.exists(listing) && basename(path) %in% readLines(listing)
}

judge <- function(path, eager) {
  script <- readLines(path)
  enabled <- run(script, TRUE, eager)
  difference <- first_difference(run(script, FALSE, eager)$seen, enabled$seen)
  if (!is.null(difference)) return(c(verdict = "different", note = difference))
  if (!eager || !"# expect: native" %in% script) return(c(verdict = "same", note = ""))
  if (ran_natively(script, enabled$report)) {
    return(c(verdict = "same", note = if (is_excused(path)) "native, so take it off not-yet-native.txt" else ""))
  }
  c(verdict = if (is_excused(path)) "excused" else "declined", note = "same result, but nothing ran natively")
}

args <- commandArgs(trailingOnly = TRUE)
eager <- !"--default" %in% args
paths <- setdiff(args, "--default")
if (length(paths) == 0) {
  here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
  paths <- file.path(here, "..", "tests", "transparency")
}
paths <- unlist(lapply(paths, function(p) if (dir.exists(p)) list.files(p, "[.]R$", full.names = TRUE) else p))
if (length(paths) == 0) stop("no scripts found", call. = FALSE)
if (!nzchar(system.file(package = "alchemy"))) stop("alchemy is not installed", call. = FALSE)

# Scripts run in another folder, where a relative library path would not resolve.
Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
outcomes <- parallel::mclapply(paths, judge, eager, mc.cores = getOption("mc.cores", 2L), mc.preschedule = FALSE)
for (error in Filter(function(outcome) inherits(outcome, "try-error"), outcomes)) stop(error, call. = FALSE)
verdicts <- vapply(outcomes, `[[`, "", "verdict")
notes <- vapply(outcomes, `[[`, "", "note")
writeLines(sprintf("%s (%s): %s", basename(paths), verdicts, notes)[nzchar(notes)])

count <- function(...) sum(verdicts %in% c(...))
cat(sprintf(
  "%d different from R, %d declined, %d listed as not yet native, of %d\n",
  count("different"), count("declined"), count("excused"), length(paths)
))
failed <- count("different", "declined")
cat(sprintf("transparency: %d passed, %d failed\n", length(paths) - failed, failed))
quit(status = as.integer(failed > 0))
