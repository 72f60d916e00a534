# Times workloads in plain R, under alchemy, and as their peers in C and other tools, side by side.
#
#   Rscript bench/measure.R [--size=1] [--runs=3] [--with=r,c,openmp,fork,quickr] [--group=a,b]
#                           [--csv=FILE] [FOLDER ...]
#
# FOLDER is a workload or a folder of them (default: workloads/ beside this file). A workload's job.R
# is set-up, a line "# job", then the timed code, which leaves its answer in `result`; a peer_*.R file
# replaces the timed code. Every run is a fresh process, so alchemy's time includes analysis and
# compilation; a peer's does not. Variants take turns and the best wall time counts (plain R runs once).
# Columns after `seconds` say how many times faster alchemy is. With r among --with, exits 1 unless
# alchemy's result and random state are identical() to plain R's.

peer_files <- c(c = "peer_c.R", openmp = "peer_c.R", fork = "peer_fork.R", quickr = "peer_quickr.R")

build_c <- function(workload, openmp) {
  dir <- tempfile()
  dir.create(dir)
  file.copy(file.path(workload, "peer.c"), dir)
  home <- setwd(dir)
  on.exit(setwd(home))
  if (openmp) writeLines(c("PKG_CFLAGS = -fopenmp", "PKG_LIBS = -fopenmp"), "Makevars")
  log <- system2(file.path(R.home("bin"), "R"), c("CMD", "SHLIB", "peer.c"), stdout = TRUE, stderr = TRUE)
  if (!is.null(attr(log, "status"))) stop(paste(log, collapse = "\n"), call. = FALSE)
  file.path(dir, "peer.so")
}

# The script for one variant, or NULL where the workload has no such peer.
script_for <- function(workload, variant) {
  job <- readLines(file.path(workload, "job.R"))
  setup <- seq_len(match("# job", job))
  before <- job[setup]
  timed <- job[-setup]
  if (variant %in% names(peer_files)) {
    peer <- file.path(workload, peer_files[[variant]])
    if (!file.exists(peer) || (variant == "quickr" && !nzchar(system.file(package = "quickr")))) return(NULL)
    timed <- readLines(peer)
    untimed <- seq_along(timed) <= match("# timed", timed, 0)
    before <- c(before, timed[untimed])
    timed <- timed[!untimed]
  }
  first <- switch(variant,
    alchemy = c("library(alchemy)", "alchemy.enable()"),
    c = ,
    openmp = sprintf("dyn.load(%s)", deparse(build_c(workload, variant == "openmp")))
  )
  c(
    sprintf("size <- %s", flags$size), first, before,
    "invisible(gc())", ".started <- Sys.time()", timed, ".ended <- Sys.time()",
    "saveRDS(list(seconds = as.numeric(.ended - .started, units = 'secs'), answer = list(result, .Random.seed)),",
    "        commandArgs(TRUE)[1], compress = FALSE)"
  )
}

run <- function(script) {
  paths <- tempfile(fileext = c(".R", ".rds"))
  on.exit(unlink(paths))
  writeLines(script, paths[1])
  system2(file.path(R.home("bin"), "Rscript"), paths, timeout = 600)
  if (file.exists(paths[2])) readRDS(paths[2]) else list(seconds = NA_real_)
}

group_of <- function(workload) sub("# group: ", "", readLines(file.path(workload, "job.R"), 2)[2])

measure <- function(workload, peers) {
  scripts <- Filter(length, sapply(c("alchemy", peers), script_for, workload = workload, simplify = FALSE))
  overhead_only <- group_of(workload) == "small"
  seconds <- answers <- list()
  for (round in seq_len(as.integer(flags$runs))) {
    for (variant in names(scripts)) {
      if (variant == "r" && round > 1 && !overhead_only) next
      outcome <- run(scripts[[variant]])
      seconds[[variant]] <- min(seconds[[variant]], outcome$seconds)
      answers[[variant]] <- c(answers[[variant]], list(outcome$answer))
    }
  }
  same <- if ("r" %in% peers) all(vapply(answers$alchemy, identical, NA, answers$r[[1]], num.eq = FALSE)) else NA
  ratios <- lapply(setNames(nm = peers), function(peer) c(seconds[[peer]], NA)[1] / seconds$alchemy)
  data.frame(
    workload = basename(workload), group = group_of(workload),
    same = same & !is.na(seconds$alchemy), seconds = seconds$alchemy, ratios
  )
}

print_row <- function(workload, group, same, seconds, ratios) {
  cat(sprintf("%-18s %-8s %-6s %8s", workload, group, same, seconds), sprintf("%8s", ratios), "\n")
}
format_ratios <- function(x) ifelse(is.na(x), "-", sprintf("%.2f", x))

args <- commandArgs(trailingOnly = TRUE)
is_flag <- startsWith(args, "--")
flags <- list(size = "1", runs = "3", with = "r,c,openmp,fork,quickr", group = "", csv = "")
given <- setNames(as.list(sub("^[^=]*=", "", args[is_flag])), sub("^--([^=]*).*", "\\1", args[is_flag]))
if (!all(names(given) %in% names(flags))) {
  stop("the flags are --", paste(names(flags), collapse = ", --"), call. = FALSE)
}
flags[names(given)] <- given
peers <- strsplit(flags$with, ",")[[1]]
if (length(peers) == 0 || !all(peers %in% c("r", names(peer_files)))) {
  stop("--with takes some of ", toString(c("r", names(peer_files))), call. = FALSE)
}

folders <- args[!is_flag]
if (length(folders) == 0) {
  here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
  folders <- file.path(here, "workloads")
}
workloads <- normalizePath(dirname(list.files(folders, "^job[.]R$", recursive = TRUE, full.names = TRUE)))
groups <- vapply(workloads, group_of, "")
workloads <- workloads[order(groups)][!nzchar(flags$group) | sort(groups) %in% strsplit(flags$group, ",")[[1]]]
if (length(workloads) == 0) stop("no workloads found", call. = FALSE)
if (!nzchar(system.file(package = "alchemy"))) stop("alchemy is not installed", call. = FALSE)

print_row("workload", "group", "same", "seconds", peers)
table <- do.call(rbind, lapply(workloads, function(workload) {
  row <- measure(workload, peers)
  print_row(row$workload, row$group, row$same, sprintf("%.4f", row$seconds), format_ratios(unlist(row[peers])))
  row
}))
geomeans <- function(rows) format_ratios(exp(colMeans(log(rows[peers]), na.rm = TRUE)))
for (group in unique(table$group)) print_row("geometric mean", group, "", "", geomeans(table[table$group == group, ]))
numeric <- table[!table$group %in% c("general", "small"), ]
if (nrow(numeric) > 0) print_row("geometric mean", "numeric", "", "", geomeans(numeric))
if (nzchar(flags$csv)) write.csv(table, flags$csv, row.names = FALSE)
quit(status = as.integer(any(!table$same, na.rm = TRUE)))
