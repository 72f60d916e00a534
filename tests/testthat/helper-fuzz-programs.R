# Random programs, and the search for a smaller one that still differs from plain R.
#
# Each capital name in a rule stands for one of the rules of that name. The first few rules of each name lead to no
# deeper code, and are the only ones used once a program is deep enough.

program_rules <- list(
  NUMBER = list(
    last = alist(a, b, s, n, k, i, i, 1, 2, 0.5, 3L, 1L, 0, 10, x[i], y[i], w[i], z[[i]], record$p, m[i, 2]),
    usual = alist(
      NUMBER + NUMBER, NUMBER + NUMBER, NUMBER - NUMBER, NUMBER * NUMBER, NUMBER / NUMBER, -a, -w[INDEX], NUMBER^2,
      NUMBER %% 3, NUMBER %/% 2L, NUMBER %% (k + 1L), abs(NUMBER), sqrt(abs(NUMBER)), floor(NUMBER), sin(NUMBER),
      max(NUMBER, NUMBER), min(NUMBER, VECTOR), sum(VECTOR), sum(TESTS), mean(VECTOR), max(ANY), length(ANY),
      sum(ANY, na.rm = TRUE), VECTOR[INDEX], VECTOR[[INDEX]], m[INDEX, INDEX], (if (TEST) NUMBER else NUMBER),
      ifelse(TEST, NUMBER, NUMBER), scaled(NUMBER), scaled(by = NUMBER, NUMBER), total(NUMBER, VECTOR), INDEX,
      clamped(NUMBER), depth(INDEX), rows[[INDEX]]$p, rows[[INDEX]]$q[2], frame$u[INDEX], frame[INDEX, "v"], TEST,
      as.integer(NUMBER), as.numeric(NUMBER), first_above(VECTOR, NUMBER), lazily(TEST, NUMBER), shifted(NUMBER),
      (function(v, u = v + a) u * v)(NUMBER), switch(TEXT, a = NUMBER, b = , c = NUMBER, NUMBER), named[[TEXT]],
      which.max(VECTOR), sign(NUMBER), round(NUMBER), length(items), length(grown), prod(VECTOR[1:2]), var(VECTOR),
      median(VECTOR), pmin(NUMBER, NUMBER), bitwAnd(INDEX, 5L), match(TEXT, words), min(VECTOR, na.rm = TRUE)
    ),
    rare = alist(
      NA, NA_integer_, NA_real_, NaN, Inf, 2147483647L, 1e308, 9007199254740992, sqrt(NUMBER), log(NUMBER), x[n],
      NUMBER^NUMBER, NUMBER %% NUMBER, NUMBER %/% NUMBER, named[TEXT], exp(NUMBER), items[[1]], ANY, noisy(NUMBER),
      box$p, box$q[INDEX], Reduce(function(a, b) NUMBER, VECTOR), Mod(complex(real = NUMBER, imaginary = NUMBER)^2),
      adder(NUMBER)(NUMBER), grown[length(grown)], NUMBER * 1000000L, -NUMBER
    )
  ),
  INDEX = list(
    last = alist(i, i, k, 1, 2L, 6, 7L - i, i %% 6 + 1, 3),
    usual = alist(min(i + 1, 6), max(k - 1L, 1L), (i + k) %% 6L + 1L, (if (TEST) INDEX else INDEX), order(x)[INDEX]),
    rare = alist(i - 1, i + 1L, n, 0)
  ),
  AT = list(last = alist(j, j, j, j + 1, j - 1L, j + 2, 41 - j, 7, j + k), usual = alist(j, INDEX), rare = 2),
  NEAR = list(last = alist(i, k, i - 1, k + 1L), usual = alist(i, k, i + 1, k - 1, 7 - i), rare = alist(INDEX)),
  LONG = list(
    last = alist(u, u, v, v, a, pair),
    usual = alist(
      LONG + LONG, LONG * LONG, LONG / LONG, LONG^2, LONG %% 3L, sin(LONG), exp(-abs(LONG)), (LONG > LONG),
      ifelse(LONG > NUMBER, LONG, LONG), pmin(LONG, LONG), LONG - mean(u), rev(u), cumsum(v), u[order(v)], is.na(LONG)
    ),
    rare = alist(scaled(LONG), log(LONG), u[-1], v[u > 0], LONG * 100000L, NUMBER)
  ),
  TEST = list(
    last = alist(flag, i > 2, i == k, i %% 2 == 0, i < 5L),
    usual = alist(
      NUMBER > NUMBER, NUMBER <= NUMBER, NUMBER == NUMBER, NUMBER != 0, (TEST && TEST), (TEST || TEST), (!TEST),
      is.na(NUMBER), any(TESTS), all(TESTS), isTRUE(NUMBER < NUMBER), TEXT == TEXT, is.null(grown), xor(TEST, TEST),
      NUMBER %in% VECTOR, is.finite(NUMBER), is.integer(NUMBER), is.double(ANY), groups[INDEX] == TEXT, anyNA(ANY)
    ),
    rare = alist(NA, TRUE, FALSE, is.nan(NUMBER), is.logical(NUMBER))
  ),
  TEXT = list(last = alist("a", "b", word, words[i]), usual = alist(words[INDEX], names(named)[INDEX]), rare = "zz"),
  TESTS = list(
    last = alist(x > 1, w == i, is.na(y)),
    usual = alist(VECTOR > NUMBER, VECTOR <= VECTOR, (TESTS & TESTS), (TESTS | TEST), (!TESTS), words == TEXT),
    rare = alist(c(TRUE, FALSE), TEST)
  ),
  # Six elements, unless something rare has happened.
  VECTOR = list(
    last = alist(x, x, y, w, z, 1:6, record$q, m[, k], m[i, ], frame$u),
    usual = alist(
      VECTOR + VECTOR, VECTOR * NUMBER, NUMBER - VECTOR, VECTOR / VECTOR, VECTOR^2, VECTOR %% 4L, abs(VECTOR), -x, -w,
      rev(VECTOR), cumsum(VECTOR), cummax(VECTOR), c(VECTOR[-1], NUMBER), c(NUMBER, VECTOR[1:5]), rep(NUMBER, 6),
      ifelse(TESTS, VECTOR, NUMBER), pmax(VECTOR, NUMBER), VECTOR[order(VECTOR)], numeric(6), seq_along(VECTOR),
      (if (TEST) VECTOR else VECTOR), scaled(VECTOR), zeroed(VECTOR, INDEX), m[INDEX, ], rowSums(m), as.numeric(VECTOR),
      sapply(VECTOR, function(v) v + NUMBER), vapply(1:6, function(i) NUMBER, 0), sapply(rows, function(r) r$p),
      mapply(function(a, b) NUMBER, VECTOR, VECTOR), apply(m, 2, function(x) NUMBER), c(0, diff(VECTOR)), (TESTS),
      rep(c(NUMBER, NUMBER), 3), VECTOR * c(1, NUMBER), unlist(lapply(VECTOR, clamped)), cos(VECTOR), sort(VECTOR),
      c(NUMBER, NUMBER, a, b, k, NUMBER), i:(i + 5L), VECTOR[6:1], floor(VECTOR), VECTOR[c(k, 1, i, 2, 2, 6)]
    ),
    rare = alist(ANY, named, sqrt(VECTOR), as.integer(VECTOR))
  ),
  ANY = list(
    last = alist(x, w, pair, other, grown),
    usual = alist(
      VECTOR, NUMBER, VECTOR[TESTS], which(TESTS), c(ANY, ANY), c(NUMBER, NUMBER), VECTOR[-INDEX], INDEX:INDEX,
      VECTOR[INDEX:INDEX], seq_len(INDEX - 1), head(ANY, INDEX), tail(ANY, 2), ANY * NUMBER, range(VECTOR), pair + pair,
      (if (TEST) ANY else ANY), m[INDEX:INDEX, INDEX], seq(1, INDEX, by = 2), rev(ANY), c(p = NUMBER, q = NUMBER)
    ),
    rare = alist(NULL, m, named[INDEX], unlist(items), t(m), m * NUMBER, m[1:2, 2:3], cbind(VECTOR + 1, 1:6), integer())
  ),
  STATEMENT = list(
    last = alist(
      a <- NUMBER, b <- NUMBER, s <- s + NUMBER, s <- s + NUMBER, n <- n + 1L, k <- INDEX, flag <- TEST, x <- VECTOR,
      y <- VECTOR, z <- VECTOR, y <- x, x <- y, z <- w, x[INDEX] <- NUMBER, x[i] <- NUMBER, y[INDEX] <- NUMBER,
      w[INDEX] <- INDEX, z[[INDEX]] <- NUMBER, x[TESTS] <- NUMBER, y[2:6] <- y[1:5], x[c(i, k)] <- x[c(k, i)],
      m[INDEX, INDEX] <- NUMBER, m[INDEX, ] <- VECTOR, m[, INDEX] <- VECTOR, grown <- c(grown, NUMBER), other <- ANY,
      grown[length(grown) + 1] <- NUMBER, items[[length(items) + 1]] <- ANY, items[[i]] <- VECTOR, word <- TEXT,
      record$p <- NUMBER, record$q[INDEX] <- NUMBER, record$q <- VECTOR, rows[[INDEX]]$p <- NUMBER, a <- b <- NUMBER,
      rows[[INDEX]] <- list(p = NUMBER, q = VECTOR), rows[[INDEX]]$q[INDEX] <- NUMBER, record <- rows[[INDEX]],
      rows[[INDEX]] <- record, frame$u[INDEX] <- NUMBER, frame[INDEX, "v"] <- NUMBER, named[TEXT] <- NUMBER,
      pair <- c(pair[2], NUMBER), pair[2] <- NUMBER, words[INDEX] <- TEXT, fresh <- NUMBER, x <- zeroed(x, INDEX),
      items <- c(items, list(NUMBER)), m <- m + NUMBER, record <- list(p = NUMBER, q = VECTOR),
      w <- rev(w), x <- x * NUMBER, other <- grown
    ),
    usual = alist(
      if (TEST) BLOCK, if (TEST) BLOCK else BLOCK, if (TEST) STATEMENT else STATEMENT, for (i in 1:6) BLOCK,
      for (k in seq_len(i)) BLOCK, for (a in ANY) BLOCK, for (k in i:2) BLOCK, if (TEST) next, if (TEST) break,
      for (b in x) BLOCK, for (record in rows) STATEMENT,
      while (fuel > 0 && TEST) {
        fuel <- fuel - 1
        BLOCK
      },
      repeat {
        fuel <- fuel - 1
        if (fuel < 0 || TEST) break
        BLOCK
      },
      {
        other <- x
        x <- y
        y <- other
      }
    ),
    rare = alist(
      if (TEST) warning("late"), if (i == 5L && TEST) stop("late"), cat(NUMBER, "\n"), grown[i + 2] <- NUMBER,
      w[INDEX] <- NUMBER, names(x) <- words, grown <- NULL, a <- TEST, grown <- grown[-1], items[[1]] <- NULL,
      stopifnot(TEST), record$extra <- ANY, x[-INDEX] <- NUMBER, grown <- c(ANY, grown), other[INDEX] <- NUMBER,
      count(NUMBER), box$p <- NUMBER, box$q[INDEX] <- NUMBER, items[[TEXT]] <- NUMBER, items[[i + 2]] <- NUMBER,
      m <- t(m), scaled <- function(v, by = 3) v - by, z[] <- NUMBER
    )
  ),
  BLOCK = list(last = lapply(1:3, function(count) as.call(c(quote(`{`), rep(list(quote(STATEMENT)), count)))))
)

program_helpers <- alist(
  scaled <- function(v, by = 2) v * by,
  total <- function(first, ...) first + sum(...),
  clamped <- function(v, low = -high, high = 3) if (is.na(v)) 0L else if (v < low) low else min(v, high),
  depth <- function(d) if (d <= 1) 1L else depth(d - 1) + d,
  lazily <- function(wanted, value) if (wanted) value else a,
  adder <- function(by) function(v) v + by,
  shifted <- local({
    by <- 0.25
    function(v) v + by
  }),
  count <- function(by) s <<- s + by,
  noisy <- function(v) {
    if (i == 4L) warning("noise")
    v
  },
  zeroed <- function(v, at) {
    v[at] <- 0L
    v
  },
  first_above <- function(v, bound) {
    for (at in seq_along(v)) if (isTRUE(v[at] > bound)) return(at)
    0
  }
)

# The values with which each variable may start.
program_variables <- list(
  a = alist(1.5, 2, 0L, -0, TRUE), b = alist(-2, 0.25, 3L), s = alist(0, 0L, 0.5), n = alist(0L, 1), k = alist(1L, 2),
  i = alist(3L), flag = alist(TRUE, FALSE), fuel = alist(12), word = alist("a", "c"), other = alist(NULL, 1:3, 2),
  x = alist(c(0.3, 2.5, -1.7, 0, 4.1, 0.2), c(3, 1, 4, 1, 5, 9), 1:6 / 2, 6:1),
  y = alist(numeric(6), x, c(2, -1, 0, -0, 2, 7), c(1, 2, NA, 4, 5, 6)),
  w = alist(1:6, c(5L, 0L, -2L, 5L, 9L, 1L), integer(6)), z = alist(sin(1:6), logical(6), w, c(1, 2, 3, 4, 5, NaN)),
  m = alist(matrix(cos(1:36), 6), matrix(1:36, 6), matrix(0, 6, 6)), pair = alist(c(1, 2), 1:2, c(p = 0.5, q = 3)),
  grown = alist(NULL, numeric(), integer(), 1), items = alist(list(), list(1, 2), vector("list", 6)),
  long = alist(sin(1:42), numeric(42), 1:42), longer = alist(1:50 / 4, replace(cos(1:50), 31, NA), long),
  box = alist(list2env(list(p = 1, q = x)), list(p = 0L, q = w)),
  u = alist(sin(1:602), 1:602, replace(1:602 / 7, 590, NA)), v = alist(602:1 / 4, 1:602 %% 5L, u),
  words = alist(c("a", "b", "c", "a", "d", "b")), groups = alist(factor(words)),
  named = alist(c(a = 1, b = 2.5, c = 3, d = 4, e = 0, f = -1), c(b = 1L), numeric()),
  record = alist(list(p = 1, q = x), list(p = 2L, q = w)),
  rows = alist(lapply(1:6, function(r) list(p = r / 2, q = x + r)), rep(list(record), 6)),
  frame = alist(data.frame(u = x, v = w), `$<-`(data.frame(u = x, v = 0), "v", 1:6 / 4))
)

program_sites <- alist( # nolint: cyclocomp_linter. This is data.
  for (i in 1:6) BLOCK, for (i in seq_along(x)) BLOCK, for (i in c(2, 5, 1, 1, 6)) BLOCK,
  for (i in 1:6) {
    BLOCK
    BLOCK
  },
  while (fuel > 0) {
    fuel <- fuel - 1
    i <- fuel %% 6 + 1
    BLOCK
  },
  sapply(1:6, function(i) NUMBER), lapply(rep(1:6, 12), function(i) ANY), sapply(rep(1:6, 12), function(i) NUMBER),
  sapply(1:6, function(i) VECTOR), mapply(function(i, a) NUMBER, 1:6, x),
  lapply(1:6, function(i) {
    z <- VECTOR * NUMBER
    a <- NUMBER + 1
    z[INDEX] <- a
    list(z - VECTOR, ANY)
  }),
  {
    u <- LONG * NUMBER
    v <- LONG - LONG
    u <- abs(LONG)
    LONG + sum(LONG)
  },
  for (i in 1:3) {
    v <- LONG + LONG
    STATEMENT
    u[INDEX] <- NUMBER
    u <- LONG - u
    s <- s + sum(LONG)
  },
  for (j in seq_along(u)) {
    a <- u[j]
    if (TEST) v[j] <- a * NUMBER else STATEMENT
  },
  lapply(1:6, function(n) {
    for (i in 1:3) {
      if (TEST) STATEMENT else other <- ANY
      if (TEST) x <- VECTOR
    }
    list(x, y, z, other)
  }),
  sapply(u, function(a) a + NUMBER), lapply(1:4, function(i) LONG * LONG),
  for (j in 1:40) {
    i <- j %% 6L + 1L
    long[AT] <- NUMBER + long[AT] * longer[AT]
  },
  for (j in 3:38) {
    a <- long[AT] - NUMBER
    if (TEST) longer[AT] <- a else STATEMENT
    long[AT] <- NUMBER
  },
  for (k in 2:5) for (i in 2:5) m[NEAR, NEAR] <- m[NEAR, NEAR] + NUMBER,
  for (i in 2:5) for (k in 2:5) {
    m[NEAR, NEAR] <- x[NEAR] * m[NEAR, NEAR]
    STATEMENT
  },
  lapply(1:6, function(i) {
    for (once in 1) BLOCK
    list(ANY, x, s, grown)
  }),
  (function(x, a, b = NUMBER + 1, y = x * a) {
    for (i in 1:6) BLOCK
    list(x, y, a, b, s)
  })(VECTOR, NUMBER),
  sapply(1:6, function(n) {
    s <- 0
    a <- n
    x <- x
    y <- y
    k <- 1L
    grown <- NULL
    for (i in seq_len(n)) {
      BLOCK
      if (TEST) return(NUMBER)
    }
    s + a
  })
)

expand_rules <- function(code, depth) {
  if (is.call(code)) {
    parts <- as.list(code)
    is_code <- vapply(parts, function(part) is.call(part) || is.name(part) && nzchar(part), NA)
    parts[is_code] <- lapply(parts[is_code], expand_rules, depth)
    return(as.call(parts))
  }
  rules <- if (is.name(code)) program_rules[[as.character(code)]]
  if (is.null(rules)) return(code)
  if (identical(code, quote(BLOCK))) return(expand_rules(draw(rules$last), depth))
  is_statement <- identical(code, quote(STATEMENT))
  weights <- if (depth <= 0L) c(1, 0, 0) else if (is_statement) c(66, 30, 4) else c(42, 55, 3)
  kind <- sample(c("last", "usual", "rare"), 1L, prob = weights)
  expand_rules(draw(rules[[kind]]), if (is_statement && kind == "last") 2L else depth - 1L)
}

# The statements that define what `code` refers to, directly or not.
definitions_for <- function(code, statements) {
  needed <- all.names(code)
  kept <- list()
  for (statement in rev(statements)) {
    if (as.character(statement[[2L]]) %in% needed) {
      kept <- c(statement, kept)
      needed <- c(needed, all.names(statement))
    }
  }
  as.call(c(quote(`{`), kept))
}

program_cases <- function(count) {
  lapply(seq_len(count), function(unused) {
    site <- expand_rules(draw(program_sites), 3L)
    variables <- lapply(names(program_variables), function(name) {
      call("<-", as.name(name), draw(program_variables[[name]]))
    })
    list(setup = definitions_for(site, c(variables, program_helpers)), site = site)
  })
}

# Each piece of code that lacks one statement of `code`, or has a part of a call in place of the call.
simplifications <- function(code) {
  if (!is.call(code)) return(list())
  head <- deparse1(code[[1L]])
  places <- Filter(function(at) is.call(code[[at]]) || is.name(code[[at]]) && nzchar(code[[at]]), seq_along(code)[-1L])
  if (head %in% c("while", "repeat")) places <- length(code)
  ends_loop <- function(names) "fuel" %in% names && !any(c("while", "repeat") %in% names)
  if (head == "{") places <- Filter(function(at) !ends_loop(all.names(code[[at]])), places)
  inner <- function(at) {
    part <- code[[at]]
    in_its_place <- if (is.call(part) && !identical(part[[1L]], quote(`function`))) as.list(part)[-1L]
    in_its_place <- Filter(function(each) !identical(each, substitute()), in_its_place)
    if (head %in% c("while", "repeat")) in_its_place <- NULL
    lapply(c(in_its_place, simplifications(part)), function(simpler) `[<-`(code, at, list(simpler)))
  }
  c(if (head == "{") lapply(places, function(at) code[-at]), unlist(lapply(places, inner), recursive = FALSE))
}

shrink_case <- function(case, threads) {
  sites <- unique(simplifications(case$site))
  sites <- sites[order(vapply(sites, function(site) nchar(deparse1(site)), 0L))]
  for (batch in split(sites, seq_along(sites) %/% 25L)) {
    smaller <- lapply(batch, function(site) list(setup = definitions_for(site, as.list(case$setup)[-1L]), site = site))
    different <- which(!is.na(compare_cases(smaller, threads, patience = 2)$difference))
    if (length(different) > 0L) return(shrink_case(smaller[[different[[1L]]]], threads))
  }
  case
}
