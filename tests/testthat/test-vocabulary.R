inputs <- quote({
  x <- round(sin(1:300) * 20) / 4 + 0.125
  counts <- (1:300 * 7L) %% 41L
  few <- c(a = 1.5, b = -2, c = 1.5)
  odd <- c(NA, 0, NaN, -0, 1, NA, Inf, NaN, 1)
  gaps <- c(3L, NA, 3L, 1L, NA, 2L)
  words <- c("b", NA, "a", "NA", "b", NA)
  none <- numeric()
  m <- matrix(x[1:30], 5)
  labelled <- matrix(1:6, 2, dimnames = list(rows = c("p", "q"), columns = c("u", "v", "w")))
  groups <- factor(c("u", "v", "u"))
  day <- as.Date("2020-02-29")
  tagged <- structure(1:5, unit = "m")
  span <- day - day
  record <- list(a = 1, b = list(c = "d", e = NULL))
  frame <- data.frame(a = 1:2)
  tibble <- structure(frame, class = c("tbl_df", "tbl", "data.frame"))
})

test_that("sets and duplicates are R's", {
  expect_compiled(inputs, alist(
    list(unique(x), unique(counts), unique(few), unique(odd)),
    list(1 / unique(-odd), unique(gaps), unique(words), unique(none)),
    list(duplicated(x), duplicated(few), duplicated(odd), duplicated(words), duplicated(none), duplicated(x > 0)),
    list(anyDuplicated(x), anyDuplicated(1:9), anyDuplicated(none)),
    list(union(counts, x), union(few, few), union(gaps, odd), union(none, gaps), union(words, "c"), union(TRUE, gaps)),
    list(intersect(counts, x - 0.125), intersect(odd, gaps), intersect(few, 1.5)),
    list(intersect(gaps, none), intersect(words, "a")),
    list(setdiff(counts, 5:50), setdiff(gaps, odd), setdiff(odd, NA)),
    list(setdiff(few, none), setdiff(none, 1L), setdiff(words, "b")),
    list(is.element(few, x), is.element(odd, gaps), is.element(none, 1)),
    list(setequal(gaps, c(1, 2, 3, NA)), setequal(x, few)),
    list(identical(x, x + 0), identical(odd, -(-odd)), identical(0, odd[4])),
    list(identical(NA_real_, NaN), identical(1L, 1)),
    list(identical(few, unname(few)), identical(few, few * 1), identical(few, rev(few))),
    list(identical(m, t(m)), identical(m, m)),
    list(identical(NULL, none), identical(words, rev(words)), identical("a", words[3])),
    list(identical("1", 1), identical(x, few)),
    list(identical(record, record), identical(record, list(a = 1)), identical(record$b$e, NULL), identical(list(1), 1))
  ), others = alist(
    unique(m), unique(groups), union(groups, "u"), setdiff(words, 1), identical(tagged, 1:5), intersect(x, NULL)
  ))
})

test_that("quantiles, ranks and intervals are R's", {
  expect_compiled(inputs, alist(
    list(quantile(x), quantile(counts, c(0.025, 0.975)), quantile(few, 0.1, names = FALSE)),
    list(quantile(7L), quantile(m, 1)),
    list(quantile(gaps, 0.3, na.rm = TRUE), quantile(c(1, Inf, Inf), c(0.25, 0.75))),
    list(unname(quantile(x / 3, 1:19 / 20))),
    list(rank(x), rank(few), rank(counts, ties.method = "min")),
    list(rank(few, ties.method = "max"), rank(x, ties.method = "first")),
    list(findInterval(x, -2:2), findInterval(odd, c(0, 1, 1), left.open = TRUE)),
    list(findInterval(few, none), findInterval(m, 0)),
    list(weighted.mean(x, counts), weighted.mean(c(Inf, 1), 0:1)),
    list(weighted.mean(counts, counts), weighted.mean(none, none)),
    list(mad(x), mad(counts), mad(few, 0, constant = 1), na.omit(few), na.omit(m))
  ), others = alist(
    quantile(odd), quantile(none), quantile(x, 2), quantile(x, 1 / 3), quantile(x, NA), quantile(x, type = 6),
    1 / quantile(c(0, -0, -0, 0, 0)), quantile(x > 0), rank(gaps), rank(words), findInterval(1, few), na.omit(gaps),
    weighted.mean(1:6, gaps), weighted.mean(x, few), mad(gaps)
  ))
  expect_compiled(quote(options(OutDec = ",")), alist(quantile(1:9)), others = alist(quantile(1:9, 0.025)))
})

test_that("several keys, names and lists are put in R's order", {
  expect_compiled(inputs, alist(
    list(order(counts %/% 9L, x), order(x > 0, counts, -x, decreasing = TRUE), order(none, none)),
    list(sort(few), sort(few, decreasing = TRUE), sort(setNames(gaps, words))),
    list(rev(record), rev(as.list(few)), rev(list()))
  ), others = alist(order(odd, odd), order(x, few), order(x, words), rev(frame)))
})

test_that("fractional sequences are R's", {
  expect_compiled(inputs, alist(
    list(seq(0, 1, 0.1), seq(1, 0, by = -0.3), seq(0.1, 0.7, 0.2)),
    list(seq(1L, 3L, 0.5), seq(0.5, 4, 1L), seq(0, 0.1, 0.25)),
    list(seq(0, 1, length.out = 7), seq(1, 10, length.out = 10)),
    list(seq(3, -1L, length.out = 2L), seq(0.3, 9, length.out = 1)),
    list(seq(0.1, by = 0.7, length.out = 9), seq(2L, by = 2, length.out = 3L), seq(1, by = 2L, length.out = 5)),
    .Machine$double.eps * .Machine$integer.max
  ), others = alist(
    seq(0.5, 0.5, 0.1), seq(0, 1, -0.1), seq(0, NA, 0.1), seq(1L, 9L, length.out = 5L), seq(0, 1, length.out = 0),
    seq(0, 1, length.out = 2.5), seq(2, 2, length.out = 3), seq(length.out = 3)
  ))
})

test_that("attributes are read and set as in R", {
  expect_compiled(inputs, alist(
    list(attr(m, "dim"), attr(x, "dim"), attr(few, "names")),
    list(attr(x, "unit"), attr(groups, "levels"), attr(day, "class")),
    list(attr(tagged, "unit"), attr(tagged * 2, "unit"), attr(tagged[1], "unit")),
    list(attr(tagged, "scale"), attr(span, "units")),
    list(`dim<-`(few, c(1, 3)), `dim<-`(m, NULL), `dim<-`(m, c(3L, 5L, 2L)), dimnames(m), unclass(day), unclass(few)),
    list(as.matrix(few), as.matrix(labelled), as.matrix(none), drop(as.matrix(few))),
    list(drop(m), drop(few), drop(matrix(1))),
    list(as.list(few), as.list(gaps), as.list(none), as.list(record)),
    list(`dimnames<-`(labelled, NULL), `dimnames<-`(labelled, list(NULL, words[1:3])), `colnames<-`(m, NULL)),
    {
      copy <- m
      colnames(copy) <- words
      rownames(copy) <- c("v", "w", "x", "y", "z")
      diag(copy) <- 0
      list(copy, dimnames(copy), copy["w", ], copy * 2, m)
    },
    list(typeof(x), typeof(groups), typeof(NULL), typeof(record), typeof(words), typeof(if (x[1] > 0) TRUE else 1L)),
    list(is.vector(few), is.vector(m), is.vector(tagged), is.vector(record), is.vector(frame), is.vector(NULL)),
    list(is.atomic(groups), is.atomic(record), is.array(m), is.array(frame))
  ), others = alist(
    attr(few, "n"), attr(labelled, "dimn"), attr(tagged, "un"), attr(tibble, "class"), attr(frame, "row.names"),
    `dim<-`(few, NULL),
    `dim<-`(labelled, 2:3), `dim<-`(m, 7:8), dimnames(labelled), `colnames<-`(labelled, words[1:3]),
    `colnames<-`(m, "a"),
    `rownames<-`(m, 1:5), `dimnames<-`(m, list(NULL, NULL)), drop(m[1, , drop = FALSE]), as.matrix(frame),
    as.list(frame),
    unclass(groups), is.atomic(NULL)
  ))
})

test_that("positions in matrices are R's", {
  expect_compiled(inputs, alist(
    list(row(m), col(labelled), lower.tri(m), upper.tri(labelled, diag = TRUE), m[upper.tri(m)]),
    list(max.col(m, "first"), max.col(labelled %/% 4L, ties.method = "first")),
    list(arrayInd(which.max(m), dim(m)), arrayInd(1:24, 2:4 + 0L)),
    list(`diag<-`(labelled, 0.5), `diag<-`(m, 1:5), replace(few, 2, NA), replace(gaps, is.na(gaps), 0L))
  ), others = alist(
    max.col(matrix(odd, 3), "first"), row(x), lower.tri(few), arrayInd(31L, dim(m)), arrayInd(7, dim(m)),
    `diag<-`(m, 1:2), replace(few, 9, 1)
  ))
})

test_that("the help page lists the table of builtins", {
  generator <- test_path("..", "..", "tools", "document-functions.R")
  skip_if_not(file.exists(generator), "the sources are not at hand")
  page <- tempfile(fileext = ".Rd")
  run_r(sprintf("source(%s); writeLines(functions_page(), %s)", deparse(normalizePath(generator)), deparse(page)))
  expect_identical(readLines(test_path("..", "..", "man", "alchemy-functions.Rd")), readLines(page))
})
