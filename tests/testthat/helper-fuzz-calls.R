# Cases that put operands of every kind into calls. In a template, each capital letter stands for one of a pool.

operand_pools <- local({
  scalars <- alist(
    TRUE, FALSE, NA, 0L, 1L, 2L, -3L, 7L, NA_integer_, 2147483647L, -2147483647L, 46341L, 0, -0, 1, 2, -1, 3, -4, 10,
    0.5, -2.5, 1.5, 0.1, 1e-310, 1e308, NA_real_, NaN, Inf, -Inf, 2147483647, 2147483648, -2147483648, 4294967296,
    9007199254740991, 9007199254740992, -9007199254740992, 1e18
  )
  logicals <- alist(
    TRUE, FALSE, NA, logical(), c(TRUE, FALSE), c(NA, TRUE, FALSE), c(FALSE, FALSE, FALSE), c(NA, NA),
    c(TRUE, FALSE, TRUE, TRUE, FALSE, FALSE), c(TRUE, NA, FALSE, TRUE, NA, FALSE), rep(TRUE, 6), rep(FALSE, 6),
    c(a = TRUE, b = FALSE, c = TRUE), c(a = FALSE, b = FALSE), matrix(c(TRUE, FALSE, FALSE), 2, 3),
    rep(c(TRUE, FALSE, FALSE), 12)
  )
  vectors <- alist(
    integer(), numeric(), 1:2, c(3L, NA, -1L), 1:3, 1:6, 6:1, -2:3, 1:36, c(5L, 0L, -2L, 5L, 9L, 1L),
    c(4L, NA, 0L, -7L, 2L, NA), c(2147483647L, 1L, -5L), c(2147483647L, 2147483647L, -2147483647L, 0L, 1L, -9L),
    c(1.5, -2), c(0, -0), c(-0, 0, -0), c(3, 1, 2), c(NA, 1, NaN), c(NaN, NA), c(Inf, -Inf, 1), c(0.1, 0.2, 0.3, 0.4),
    c(0.3, 2.5, 1.7, 0.9, 4.1, 0.2), c(2, -1, 0, -0, 2, 7), c(1.5, NA, -3, 0, 8, NA), c(NaN, 2, -Inf, 0.5, Inf, -0),
    c(1, NaN, NA, 4, NA, NaN), c(1e308, 1e308, -1e308, 1e-308, 1, 3), rep(NA_real_, 6), rep(-Inf, 6), as.numeric(1:6),
    sin(1:36) * 10, tan(1:216), (1:216 * 37L) %% 11L - 3L, replace(1:216 / 8, 201, NA),
    c(0.5, 1.5, 2.5, -0.5, -1.5), c(9007199254740992, 1, -1, 2147483648, -2147483649, 3)
  )
  named <- alist(
    c(a = 2), c(b = 1L), c(a = 1, b = 2), c(a = 3L, b = NA, c = 1L), c(a = 1, 2, a = 3), c(a = 1)[0],
    c(a = 6, b = 2.5, c = 3, d = -1, e = 2.5, f = 0), stats::setNames(1:6, c("u", "a", NA, "", "b", "a"))
  )
  matrices <- alist(
    matrix(1:6, 2), matrix(c(0.5, -1, 2, 7, 0, 3), 3), matrix(c(1, NA, 3, 4), 2), matrix(2.5), matrix(1:3, 1),
    matrix(c(1, 2, 3), 3), matrix(0, 0, 3), matrix(0L, 2, 0), matrix(cos(1:36), 6), matrix(c(1:29, NA), 5),
    matrix(c(TRUE, FALSE, NA, TRUE), 2), matrix(c(NaN, 1, Inf, -Inf, -0, -0), 2), matrix(letters[1:6], 2),
    matrix(1:6, 2, dimnames = list(c("a", "b"), c("a", "b", "c"))), matrix(1, dimnames = list("a", "b")),
    matrix(1:6 / 2, 3, dimnames = list(NULL, c("a", "b"))), matrix(1:6 / 2, 2, dimnames = list(c("a", "b"), NULL)),
    matrix(1:4, 2, dimnames = list(row = c("a", "b"), col = c("a", "b"))), structure(matrix(1:6, 2), unit = "m"),
    matrix(1:3, 1, dimnames = list("a", c("a", "b", "c"))), matrix(1:4, 2, dimnames = list(NULL, NULL))
  )
  arrays <- alist(
    array(1:12, c(2, 3, 2)), array(1:6 / 4, c(1, 3, 2)), array(1:27, c(3, 3, 3)),
    array(1:8, c(2, 2, 2), list(c("a", "b"), NULL, c("a", "b")))
  )
  odd <- alist(
    NULL, array(c(2, 1, 3)), array(1:3, 3, list(c("a", "b", "c"))), structure(2, unit = "m"),
    structure(c(1, 2, 3), unit = "m"), structure(c(a = 1, b = 2, c = 3), unit = "m"), structure(numeric(), unit = "m"),
    structure(1:6, unit = "s", names = letters[1:6]), structure(c(TRUE, FALSE, NA), unit = "m"),
    structure(1:6 / 2, unit = "m", dim = 2:3), structure(matrix(1:4, 2), names = letters[1:4]), stats::ts(1:6),
    structure(c(1, 2, 3), class = "money"), table(c(1, 1, 2)), 2i, structure(1:3, levels = letters[1:3])
  )
  strings <- alist(
    "a", "b", "", "zz", NA_character_, character(), c("a", "b"), c("b", NA, "a"), letters[1:6], c(a = "x", b = "a"),
    "1", "TRUE", "NA", "\u00e9", c(iconv("\u00e9", "UTF-8", "latin1"), "a"), c("a", "b", "a", NA, "", "c")
  )
  classed <- alist(
    factor("a"), factor(c("b", "a", "b")), factor(c("a", "c", NA, "b", "a", "c")), factor(c(a = "x", b = "a")),
    factor(c(2, 1, 3)), ordered(c("a", "b")), as.Date("2020-02-28"), as.Date("2020-02-28") + c(0, 1, NA, 3, -4, 5),
    c(a = as.Date("2020-02-28")), structure(1:3, class = "Date")
  )
  lists <- alist(
    list(), list(1, 2, 3), list(1L, 2.5, TRUE), list(a = 1, b = 2:4), list(a = 1, bb = "x", c = NULL), list(1:2, 3:8),
    list(NULL, 1), list(NULL, NULL), list(a = list(a = 1, b = 2), b = list(a = 3, b = 4)), list(c(a = 1), c(b = 2)),
    list(list(a = 1, b = 2L), list(a = 3, b = 4L)), list(a = 1, a = 2, 3), list(numeric(), 1L), list(sum, 1),
    stats::setNames(as.list(1:70), c("b", "ab", 3:70)), structure(list(a = 1, b = 2), unit = "m"), list(a = 1)[0],
    list(a = c(1, 5, 2, 8, 3, 4), b = matrix(1:6, 2)), list("a", "b"), list(factor("a"), factor("b")),
    list(a = factor("a"), b = factor("b")), list(a = 1L, b = 2L), list(a = NULL)
  )
  frames <- alist(
    data.frame(a = 1:3, b = c(0.5, NA, 2)), data.frame(a = 6:1 / 2, b = letters[1:6], c = factor(c("u", "v"))),
    data.frame(a = 1, b = 2L), data.frame(a = numeric(), b = integer()), data.frame(a = c(2, 4, 6)),
    data.frame(a = 1:2, b = 3:4, row.names = c("b", "a")), data.frame(a = as.Date("2020-01-01") + 0:2, b = 1:3),
    within(data.frame(a = 1:6, b = 6:1 / 2), a <- a + 1L), `$<-`(data.frame(a = 1:6, b = 6:1 / 2), "b", 1:6 / 4)
  )
  counts <- alist(0, 1, 2, 3, 6, 1L, 2L, 3L, 5L, 0L, 1, 2, 3, 7, 2.7, -1, -2L, NA, TRUE, c(a = 2), c(2, 3), numeric())
  positions <- alist(1, 2, 3, 1L, 2L, 1, 2L, 6L, 7, 9L, 2.9, "a", "b")
  subscripts <- c(positions, alist(
    0, 0.5, -0.5, -1, -2L, -1.5, -9, NA, NA_integer_, NA_real_, NaN, Inf, -Inf, 1:2, 2:1, 2:6, 0:2, 1:7, integer(),
    c(1, 1), c(2, NA), c(3L, 1L, 2L), c(1, 2, 1, 2, 2, 1), c(0, 1), -(1:2), c(-1, -1), c(-1, 0), c(-1, 2), -(1:6),
    c(-1, -3, -8, -1, -2), TRUE, FALSE, c(TRUE, FALSE), c(FALSE, TRUE, TRUE), c(TRUE, NA), logical(), NULL,
    c(TRUE, FALSE, TRUE, TRUE, FALSE, FALSE), rep(FALSE, 6), "zz", "", NA_character_, c("b", "a"), c(k = 2),
    c("a", "b", "a", "a", "b"), factor(c("z", "b")), cbind(1:2, 2:1), cbind(2, 1), cbind(1, 0), cbind(1, 2, 1),
    matrix(c(TRUE, FALSE), 2, 3), matrix(1:2, 2), array(2:1), array(1:2, 2, list(c("u", "v")))
  ))
  numbers <- c(scalars, logicals, vectors, vectors, named, matrices)
  list(
    A = arrays, B = c(alist(TRUE, FALSE)[rep(1:2, 5L)], alist(NA, 1, 0L, 0.5, c(TRUE, FALSE), "a")), C = strings,
    D = frames, E = c(lists, frames, alist(NULL)), G = classed, I = subscripts, K = counts, L = logicals,
    M = matrices, N = c(numbers, odd), P = positions, S = scalars, V = c(vectors, named, logicals, strings[7:10]),
    R = Filter(function(scalar) !isTRUE(abs(eval(scalar)) > 100) || is.infinite(eval(scalar)), scalars),
    Z = alist(
      1i, 0i, 1.5 - 2i, NA_complex_, complex(real = Inf, imaginary = 1), complex(real = -0, imaginary = NaN),
      1:6 * (0.3 + 1i), c(1e308 + 1e308i, 2, 1e-310i), c(a = 1i, b = 2), complex(), matrix(1:6 * 1i, 2)
    ),
    O = alist(
      structure(1:6, unit = "m"), structure(1:6 / 2, unit = "m"), structure(1:6 / 2, unit = "s", names = letters[1:6]),
      structure(1:6, names = letters[6:1], unit = "m"), structure(1:6 / 2, names = letters[6:1], unit = "m"), 2, 1:6,
      structure(1:6 / 2, unit = "m", dim = 2:3), structure(1:6 / 2, dim = 2:3, unit = "m"), matrix(1:6 / 2, 2),
      stats::setNames(1:6 / 2, letters[1:6]), matrix(1:6 / 2, 2, dimnames = list(c("a", "b"), NULL)), c(a = 2),
      structure(c(a = 2), unit = "m"), structure(2, unit = "m", names = "a"), matrix(2)
    ),
    W = named, X = c(numbers, arrays, odd, strings, classed, lists, frames)
  )
})

# The templates of each function with each list of arguments.
calls_of <- function(functions, ...) {
  as.vector(outer(strsplit(functions, " ", fixed = TRUE)[[1L]], c(...), sprintf, fmt = "`%s`(%s)"))
}

builtin_templates <- list(
  arithmetic = c(
    calls_of("+ - * / ^ %% %/%", "S, S", "S, S", "N, N", "N, S", "V, V", "X, X", "-N, N", "N, abs(N)", "N + 1L, N * 2"),
    calls_of("+ / == & pmax atan2", "O, O", "O * 2, O", "O, -O", "sqrt(O), O + O", "O, V"),
    calls_of("+ -", "N", "X", "G, N", "S, G"),
    calls_of("bitwAnd bitwOr bitwXor bitwShiftL bitwShiftR", "S, S", "N, K", "K, K"),
    "N^2", "N^2L", "N^0.5", "N^3", "N %% 2", "N %/% 2L", "N %% 1", "N * 0", "N + 0L", "0 - N", "N / 1", "1 / (S * S)"
  ),
  logic = c(
    calls_of("== != < <= > >= & | xor", "S, S", "N, N", "X, X", "L, L"),
    calls_of("== != <", "C, C", "G, C", "G, G", "G, S", "C, G"),
    calls_of("&& ||", "S, S", "L, L", "X, X"),
    calls_of("! is.na is.nan is.finite is.infinite anyNA isTRUE isFALSE", "N", "X", "L"),
    calls_of("ifelse", "L, S, S", "L, N, N", "N, V, V", "L, C, C", "X, X, X", "V > 1, V, S", "S > 1, N, X"),
    "if (X) 1 else 2L", "if (S) N", "switch(K, 10, 20L, V)", "switch(C, a = 1, b = , zz = S, 4L)", "stopifnot(L)",
    "switch(C, a = 1, `NA` = 2)", "switch(X, a = 1, 2)", "stopifnot(X, S > 0)", "switch(C, 1, a = , b = 2)"
  ),
  math = c(
    calls_of("abs sign sqrt floor ceiling trunc round signif exp log log2 log10 log1p expm1", "S", "N", "X"),
    calls_of("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cospi sinpi tanpi", "N"),
    calls_of("gamma lgamma digamma trigamma factorial lfactorial", "N"),
    calls_of("round signif log atan2 beta lbeta choose lchoose", "S, S", "N, K", "N, N"),
    calls_of("dnorm pnorm qnorm dexp pexp dbinom dgamma punif", "N, K, K", "S, S, S", "N, N", "V, 2, log = B"),
    "log(base = K, N)", "round(digits = K, N)", "log(N, 2)", "log(N, 10)", "log(N, base = 3L)"
  ),
  summaries = c(
    calls_of("sum prod max min range any all pmax pmin", "N", "X", "N, na.rm = B", "S, S", "V, V", "N, N, S"),
    calls_of("sum max min any pmax pmin", "V, S, na.rm = TRUE", "L, L", "N, N", ""),
    calls_of("mean var sd median", "N", "V", "X", "N, na.rm = B"),
    calls_of("cov cor var", "V, V", "N, N"),
    calls_of("cumsum cumprod cummax cummin which which.max which.min rev order sort", "N", "V", "X"),
    calls_of("sort order", "V, decreasing = B"), calls_of("match %in%", "V, V", "S, N", "X, X", "C, C"),
    "which(N > 1)", "which(L)", "tabulate(V, K)", "tabulate(I, K)", "order(V, V)"
  ),
  construction = c(
    calls_of(": seq seq.int", "R, R", "K, K", "L, K", "2147483645 + R, 2147483645 + R"), "seq_along(X)",
    calls_of("seq seq_len seq.int", "K", "R", "L", "M", "E"),
    calls_of("seq seq.int", "K, K, K", "R, K, by = R", "R, R, R", "to = K", "K, 20L, by = K", "9, K, by = -K"),
    calls_of("seq seq.int", "K, K, length = K", "R, R, length.out = K"),
    calls_of("rep rep_len rep.int head tail diff", "V, K", "X, K", "S, K"), calls_of("head tail diff rep", "V", "X"),
    calls_of("rep", "V, each = K", "V, times = K, each = K", "V, length.out = K", "V, K, K, K", "V, V"),
    calls_of("numeric double integer logical character", "K", ""), "vector('list', K)", "vector('numeric', K)",
    calls_of("c list append", "X, X", "V, V", "S, N", "E, E"), calls_of("c list", "X", "a = X, V", "a = S, b = S", ""),
    calls_of("unlist", "E", "X", "E, use.names = B", "list(V, V)", "list(a = X, b = S)", "list(X)"), "vector()"
  ),
  matrices = c(
    calls_of("matrix", "X", "V, K", "V, ncol = K", "S, K, K", "V, K, K", "V, K, byrow = B", "nrow = K, ncol = K"),
    "array(V, c(K, K))", "array(S, c(K, K, 2))", "array(X, V)", "diag(K)",
    calls_of("t diag rowSums colSums rowMeans colMeans", "M", "X"), calls_of("rowSums colMeans", "M, na.rm = B"),
    calls_of("cbind rbind", "V, V", "M, M", "M, V", "X, X", "V + 1, S", "a = V, b = V", "X", "NULL, V * 2", "M, -V")
  ),
  types = c(
    calls_of("length lengths dim nrow ncol NROW NCOL names rownames colnames levels nlevels", "X", "E", "M"),
    calls_of("is.null is.numeric is.double is.integer is.logical is.character is.list is.matrix", "X"),
    calls_of("is.function is.factor is.data.frame identity force invisible (", "X"),
    calls_of("as.numeric as.double as.integer as.logical as.character as.vector unname", "X", "N", "G"),
    calls_of("setNames names<-", "V, C", "X, X", "V, NULL", "V, names(V)"), "names(V[I])", "names(M[P, ])"
  ),
  attributes = c(
    calls_of("dimnames as.matrix drop as.list unclass typeof is.vector is.atomic is.array", "X", "M", "E"),
    calls_of("attr", "X, 'dim'", "X, 'names'", "X, 'unit'", "X, 'levels'", "X, 'un'", "X, 'class'"),
    calls_of("row col lower.tri upper.tri", "M", "X"), "upper.tri(M, B)", "arrayInd(K, dim(M))", "`diag<-`(M, N)",
    "`dim<-`(X, c(K, K))", "`dim<-`(X, NULL)", calls_of("dimnames<- rownames<- colnames<-", "M, NULL", "M, C"),
    "`dimnames<-`(M, dimnames(M))", "replace(V, I, S)", "replace(X, I, X)"
  ),
  statistics = c(
    calls_of("unique duplicated anyDuplicated rank quantile mad na.omit", "V", "N", "X"),
    calls_of("union intersect setdiff setequal is.element identical", "V, V", "X, X", "S, N"),
    calls_of("weighted.mean findInterval", "V, V", "X, X", "S, N"),
    "quantile(V, 0.3)", "quantile(V, c(0.1, 0.5), names = FALSE)", "quantile(V, R, na.rm = TRUE)", "mad(V, S, S)",
    "rank(V, ties.method = 'min')", "rank(V, ties.method = 'first')", "findInterval(N, sort(V), left.open = B)",
    "identical(S, S)", "identical(V + 0L, V)", "weighted.mean(V, abs(V))"
  ),
  maps = c(
    calls_of("lapply sapply Filter", "X, is.na", "X, identity", "V, function(v) v * S", "E, length"),
    "sapply(V, function(v) V)", "vapply(V, function(v) v + S, S)", "vapply(E, length, 0L)", "Filter(is.null, E)",
    calls_of("Map mapply", "`+`, V, V", "function(p, q) c(p, q), X, X"), "Filter(function(v) v > 1, V)",
    calls_of("apply", "M, P, sum", "M, P, identity", "M, P, range", "M, P, function(v) v[1]", "X, 1, length"),
    calls_of("outer", "V, V", "V, V, '+'", "V, V, pmax", "X, X, '-'"), "sweep(M, K, V)", "sweep(M, K, S, '/')",
    calls_of("Reduce", "`+`, X", "`+`, V, S", "`-`, V, accumulate = TRUE", "c, E"),
    "Reduce(`-`, V, S, right = B, accumulate = B)",
    calls_of("do.call", "rbind, E", "cbind, E", "c, E", "sum, E", "'max', list(V, S)"),
    "Reduce(cbind, E)", "lapply(E, rbind)", "do.call(cbind, list(V, V))", "Reduce(rbind, V, V)",
    "(function(...) cbind(...))(V, V)", "(function(p) rbind(M, p))(V)", "Map(cbind, E, E)",
    "split(V, G)", "split(V, V)", "tapply(V, G, sum)", "tapply(V, V, length)"
  ),
  complex = c(
    calls_of("Re Im Mod Arg Conj abs sqrt exp - is.complex is.na sum length as.complex", "Z", "N"),
    calls_of("+ - * / ^ == != c", "Z, Z", "Z, N", "N, Z"), "Z^2", "Z[I]", "Z[[P]]", "complex(real = N, imaginary = N)"
  )
)

subscript_templates <- list(
  reading = c(
    "V[I]", "V[I]", "X[I]", "X[P]", "V[-I]", "V[-K]", "X[]", "M[I]", "G[I]", "E[I]", "V[V > 1]", "V[K:K]", "V[-(K:K)]",
    "V[[I]]", "X[[P]]", "E[[I]]", "E[[P]]", "G[[P]]", "M[[P, P]]", "D[[P, P]]", "E[[P]][[P]]", "E$a[I]",
    "M[I, I]", "M[P, P]", "M[I, ]", "M[, I]", "M[P, ]", "M[, P]", "M[, ]", "M[P, I]", "M[I, P]", "X[P, P]",
    "M[I, I, drop = B]", "M[P, , drop = FALSE]", "V[I, drop = B]", "A[P, P, P]", "A[I, I, I]", "A[, , P]", "A[P, , ]",
    "A[P, , P]", "A[I]", "D[P, P]", "D[I, P]", "D[, P]", "D[P, ]", "D[I, I]", "X$a", "E$a", "E$b", "E$zz", "E$b$a",
    "V[which(L)]", "V[-which(L)]", "V[order(V)]", "V[-length(V)]", "V[seq_len(K)]", "E[['a']]", "E[['zz']]", "E[['']]",
    "W[C]", "W[[C]]", "V[L]", "V[match(V, V)]", "E[[C]]"
  ),
  assigning = c(
    "x <- V; x[I] <- S", "x <- V; x[P] <- S", "x <- V; x[I] <- V", "x <- X; x[I] <- X", "x <- X; x[P] <- S",
    "x <- V; x[] <- V", "x <- X; x[] <- S", "x <- V; x[-I] <- S", "x <- V; x[x > 1] <- S", "x <- V; x[is.na(x)] <- S",
    "x <- V; x[I] <- x[I]", "x <- V; x[] <- rev(x)", "x <- V; x[x] <- x", "x <- NULL; x[I] <- V", "x <- C; x[I] <- C",
    "x <- V; x[[I]] <- S", "x <- X; x[[P]] <- X", "x <- NULL; x[[P]] <- X", "x <- E; x[[I]] <- X", "x <- E; x[I] <- X",
    "x <- E; x[[P]] <- S", "x <- E; x$a <- X", "x <- X; x$zz <- X", "x <- E; x$b <- NULL", "x <- E; x$a[I] <- S",
    "x <- E; x[[P]][P] <- S", "x <- E; x[[P]]$a <- S", "x <- E; x[['b']] <- V", "x <- E; x$b[P, P] <- S",
    "x <- M; x[P, P] <- S", "x <- M; x[I, I] <- S", "x <- M; x[I, I] <- V", "x <- M; x[P, ] <- V", "x <- M; x[I] <- V",
    "x <- M; x[, P] <- V", "x <- M; x[[P, P]] <- X", "x <- M; x[P, ] <- x[, P]", "x <- M; x[, ] <- S",
    "x <- A; x[P, P, P] <- S", "x <- A; x[I, , P] <- V", "x <- D; x[P, P] <- S", "x <- D; x[I, P] <- X",
    "x <- D; x$b[P] <- S", "x <- D; x[[P]][I] <- S", "x <- D; x$b <- x$a", "x <- V; names(x) <- C",
    "x <- V; names(x)[P] <- C", "x <- V; x[length(x) + 1] <- S", "x <- X; x <- c(x, X)", "x <- G; x[P] <- X",
    "x <- E; x[[length(x) + 1L]] <- X", "x <- V; x <- c(x, x)", "x <- V; y <- x; x[P] <- S", "x <- V; x[K:K] <- V",
    "x <- O; x[P] <- S", "x <- O; x[[P]] <- S", "x <- O; x[I] <- V",
    "x <- W; x[C] <- S", "x <- W; x[[C]] <- S", "x <- W; x[C] <- x[C] + 1", "x <- C; x[I] <- NA", "x <- V; x[L] <- S",
    "x <- E; x <- c(x, list(X))", "x <- E; x[[C]] <- S"
  )
)

draw <- function(pool) {
  pool[[sample.int(length(pool), 1L)]]
}

# `code` with each capital letter replaced by what `operand` gives for its pool.
fill_template <- function(code, operand) {
  if (is.call(code)) return(as.call(c(code[[1L]], lapply(as.list(code)[-1L], fill_template, operand))))
  if (is.name(code) && as.character(code) %in% names(operand_pools)) operand(as.character(code)) else code
}

# Each way of making a site gets the statements of a filled template, and the variables that they read.
site_makers <- list(
  vector = function(statements, ...) if (length(statements) == 1L) statements[[1L]],
  loop = function(statements, ...) {
    last <- length(statements)
    if (last == 1L) statements[[1L]] <- call("<-", quote(result), statements[[1L]])
    bquote(for (i in 1:2) .(as.call(c(quote(`{`), statements))))
  },
  in_place = function(statements, ...) if (length(statements) > 1L) bquote(for (i in 1:2) .(statements[[2L]])),
  map = function(statements, ...) {
    body <- as.call(c(quote(`{`), statements, if (length(statements) > 1L) quote(x)))
    str2lang(sprintf("lapply(1:3, function(i) %s)", deparse1(body, collapse = "\n")))
  }
)

# Operands that native code holds in other ways than R's own: as views, with a type or names that vary, or perhaps NULL.
derivations <- alist(
  rev(v), v[-1], v[1], v[i], v[seq_along(v)], v[!is.na(v)], c(v), c(v, v)[2:7], (v + 0L), (v * 1), abs(v), (v > 1),
  (if (i == 2L) v * 1 else v), (if (i == 2L) v + 0L else v), (if (i == 1L) v / 2 else v + 0L), (if (i > 1L) v),
  (if (i == 2L) unname(v) else v), (if (i == 2L) v > 0 else v), list(v, v)[[i %% 2L + 1L]], (v - i), (i - 2 + v)
)

# How an operand gets into the call: from a variable, written out, as one of two, or derived.
# The `id` makes the site's code unique, so that it can be found in the report.
call_case <- function(template, id, site_maker, passing) {
  setup <- list()
  variable <- function(pool) {
    name <- as.name(paste0(letters[[length(setup) + 1L]], id))
    setup[[length(setup) + 1L]] <<- call("<-", name, draw(operand_pools[[pool]]))
    name
  }
  operand <- function(pool) {
    switch(if (stats::runif(1L) < 0.3) "variable" else passing,
      variable = variable(pool),
      written = draw(operand_pools[[pool]]),
      varying = bquote((if (i == 2L) .(variable(pool)) else .(variable(pool)))),
      derived = do.call(substitute, list(draw(derivations), list(v = variable(pool))))
    )
  }
  statements <- lapply(str2expression(template), fill_template, operand)
  if (site_maker == "in_place") setup <- c(setup, quote(i <- 1L), statements[1L])
  site <- site_makers[[site_maker]](statements)
  if (!is.null(site)) list(setup = as.call(c(quote(`{`), setup)), site = site, template = template)
}

call_cases <- function(templates, draws) {
  ways <- list(
    c("loop", "variable"), c("map", "variable"), c("vector", "variable"), c("in_place", "variable"),
    c("loop", "written"), c("loop", "varying"), c("map", "varying"),
    c("loop", "derived"), c("map", "derived"), c("loop", "derived"), c("map", "derived")
  )
  is_element_wise <- function(template) grepl("^`([-+*/^<>&|!]|%%|%/%|[=!<>]=|sqrt|exp|abs|ifelse|pmax)`", template)
  one_case <- function(template, id) {
    repeat {
      way <- draw(ways)
      case <- if (way[[1L]] != "vector" || is_element_wise(template)) call_case(template, id, way[[1L]], way[[2L]])
      if (!is.null(case)) return(case)
    }
  }
  templates <- rep(unlist(templates, use.names = FALSE), each = draws)
  unname(Map(one_case, templates, seq_along(templates)))
}

# Each of the calls in a loop and in a map.
cases_of <- function(setup, calls) {
  sites <- lapply(site_makers[c("loop", "map")], function(make) lapply(calls, function(call) make(list(call))))
  lapply(unlist(sites, use.names = FALSE), function(site) list(setup = setup, site = site))
}
