# Statements with one site each, told apart by the number `id`. They need `x` to be a numeric vector.

loop_site <- function(id) sprintf("for (i in seq_along(x)) x[i] <- x[i] + %d", id)
vector_site <- function(id) sprintf("y <- sqrt(x) * %d + 1", id)
map_site <- function(id) sprintf("z <- lapply(x, function(v) v * %d)", id)

all_sites <- function(id) {
  paste(loop_site(id), "invisible()", vector_site(id + 1L), "invisible()", map_site(id + 2L), sep = "; ")
}

expect_all_taken <- function(report, id) {
  expect_taken(report, as.character(id), "for")
  expect_taken(report, as.character(id + 1L), "vector")
  expect_taken(report, as.character(id + 2L), "lapply")
}

set_up_x <- "x <- as.numeric(1:300)"

# Puts the sites of `all_sites(id)` wherever the text says `SITES(id)`.
with_sites <- function(text) {
  lines <- script(text)
  found <- regexpr("SITES[(][0-9]+[)]", lines)
  regmatches(lines, found) <- all_sites(as.integer(gsub("[^0-9]", "", regmatches(lines, found))))
  lines
}
