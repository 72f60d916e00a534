# Counts the calls to base, stats and utils inside loops and mapped functions of installed R packages.
#
#   Rscript tools/count-calls.R LIBRARY ...
#
# Rewrites call-counts.csv beside this file. A function keeps its `kind`; a new one has none.

map_functions <- c(
  "lapply", "sapply", "vapply", "mapply", "Map", "apply", "tapply", "outer", "Reduce", "Filter", "sweep", "replicate",
  "mclapply", "mcmapply", "parLapply", "parSapply", "map", "map2", "pmap", "imap", "walk",
  outer(c("map", "map2", "pmap"), c("dbl", "int", "lgl", "chr"), paste, sep = "_")
)
counted_packages <- c("base", "stats", "utils")

# The functions of a package, read without loading it or any namespace that it refers to.
package_functions <- function(folder) {
  database <- file.path(folder, "R", basename(folder))
  index <- readRDS(paste0(database, ".rdx"))
  bytes <- readBin(paste0(database, ".rdb"), "raw", file.size(paste0(database, ".rdb")))
  stopifnot(isTRUE(index$compressed))
  objects <- lapply(index$variables, function(place) {
    # Each entry is its length in four bytes, then a zlib stream.
    serialised <- memDecompress(bytes[place[[1]] + 5:place[[2]]], "gzip")
    if (is_closure(serialised)) unserialize(serialised, refhook = function(name) emptyenv())
  })
  Filter(is.function, objects)
}

is_closure <- function(serialised) {
  integer_at <- function(offset) readBin(serialised[offset + 1:4], "integer", endian = "big")
  header_size <- if (integer_at(2) == 3) 18 + integer_at(14) else 14
  closure_type <- 3
  bitwAnd(integer_at(header_size), 255) == closure_type
}

# unserialize() asks this function for each namespace, and would load it.
stop_loading_namespaces <- function() {
  unlockBinding("..getNamespace", baseenv())
  assign("..getNamespace", function(name, object) {
    if (isNamespaceLoaded(name[[1]])) asNamespace(name[[1]]) else globalenv()
  }, baseenv())
}

callee_of <- function(call) {
  callee <- call[[1]]
  if (is.symbol(callee)) return(as.character(callee))
  if (is.call(callee) && identical(callee[[1]], quote(`::`))) paste0(callee[[2]], "::", callee[[3]]) else ""
}

is_assignment <- function(call) callee_of(call) %in% c("<-", "=", "<<-") && length(call) == 3
is_function_literal <- function(code) is.call(code) && callee_of(code) == "function"
unqualified <- function(name) sub("^.+::", "", name)

# The formals of a function and of those inside it, and the variables that are given functions.
local_names <- function(code) {
  if (!is.call(code)) return(NULL)
  names_function <- is_assignment(code) && is.symbol(code[[2]]) && is_function_literal(code[[3]])
  c(
    if (is_function_literal(code)) names(code[[2]]),
    if (names_function) as.character(code[[2]]),
    unlist(lapply(Filter(is.call, as.list(code)), local_names), use.names = FALSE)
  )
}

# Which elements of a call are evaluated over and over.
repeated_parts <- function(call) {
  callee <- unqualified(callee_of(call))
  places <- seq_along(call)
  if (callee %in% c("while", "repeat")) return(places > 1)
  if (callee == "for") return(places == 4)
  if (callee %in% c("replicate", "%do%", "%dopar%")) return(places == 3)
  callee %in% map_functions & vapply(as.list(call), is_function_literal, NA)
}

# The target `names(x)[i]` calls `[<-` and `names<-`, and evaluates `i`.
target_calls <- function(target) {
  if (!is.call(target) || length(target) < 2) return(NULL)
  subscripts <- lapply(Filter(is.call, as.list(target)[-(1:2)]), repeated_calls, is_repeated = TRUE)
  c(paste0(callee_of(target), "<-"), target_calls(target[[2]]), unlist(subscripts, use.names = FALSE))
}

repeated_calls <- function(code, is_repeated = FALSE) {
  if (!is.call(code)) return(NULL)
  callee <- callee_of(code)
  if (is_repeated && is_assignment(code)) return(c(callee, target_calls(code[[2]]), repeated_calls(code[[3]], TRUE)))
  if (callee %in% c("quote", "bquote", "substitute", "expression", "~")) return(if (is_repeated) callee)
  parts <- as.list(code)
  descends <- vapply(parts, is.call, NA) & (seq_along(parts) > 1 | !nzchar(callee))
  inner <- Map(repeated_calls, parts[descends], is_repeated | repeated_parts(code)[descends])
  c(if (is_repeated) callee, unlist(inner, use.names = FALSE))
}

package_calls <- function(folder) {
  own_names <- names(readRDS(file.path(folder, "R", paste0(basename(folder), ".rdx")))$variables)
  calls <- lapply(package_functions(folder), function(closure) {
    calls <- repeated_calls(body(closure))
    if (length(calls) > 0) calls[!calls %in% c(own_names, names(formals(closure)), local_names(body(closure)))]
  })
  sub(sprintf("^(%s)::", paste(counted_packages, collapse = "|")), "", unlist(calls, use.names = FALSE))
}

libraries <- commandArgs(trailingOnly = TRUE)
folders <- list.files(libraries, full.names = TRUE)
folders <- folders[file.exists(file.path(folders, "R", paste0(basename(folders), ".rdb")))]
if (length(folders) == 0) stop("give one or more folders that hold installed R packages", call. = FALSE)

stop_loading_namespaces()
calls <- lapply(folders, package_calls)

exports <- lapply(setNames(nm = counted_packages), getNamespaceExports)
counts <- data.frame(name = unlist(exports, use.names = FALSE), package = rep(names(exports), lengths(exports)))
counts <- counts[!duplicated(counts$name), ]
counts$calls <- tabulate(match(unlist(calls), counts$name), nrow(counts))
counts$packages <- tabulate(match(unlist(lapply(calls, unique)), counts$name), nrow(counts))
counts <- counts[counts$calls > 0, ]
counts <- counts[order(-counts$calls, counts$name, method = "radix"), ]

here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1]))
path <- file.path(here, "call-counts.csv")
labelled <- read.csv(path, check.names = FALSE)
counts$kind <- labelled$kind[match(counts$name, labelled[["function"]])]
names(counts)[[1]] <- "function"
write.csv(counts, path, row.names = FALSE, na = "")
cat(sprintf("%d calls to %d functions in %d packages\n", sum(counts$calls), nrow(counts), length(folders)))
