# Calls on which R's interpreter and its bytecode disagree, in the places where R takes each.
# expect: native
checksum <- function(x) cat(sum(as.numeric(writeBin(x, raw()))), "\n")
set.seed(1)
x <- c(rep(1, 30), 0 * -runif(1), 2^runif(6000, -56, -11) * c(1, -1))
y <- numeric(length(x))
for (f in c("exp", "cos", "sin", "tan", "asin", "atan", "expm1", "log1p", "sinh", "tanh", "asinh", "atanh")) {
  program <- gsub("FUN", f, c(
    "for (i in seq_along(x)) y[i] <- FUN(x[i]); checksum(y)",
    "for (i in seq_along(x)) y[i] <- FUN(x[i]) * (runif(1) < 2); checksum(y)",
    "for (i in 2:length(x)) y[i] <- FUN(x[c(i, i - 1)])[1]; checksum(y)",
    "local({ for (i in seq_along(x)) y[i] <- FUN(x[i]); checksum(y) })",
    "checksum(sapply(x, function(v) FUN(v)))",
    "checksum(sapply(x, FUN))",
    "checksum(FUN(x) * 2)"
  ))
  eval(parse(text = program))
}

# R never compiles a small function that uncompiled code has made.
tiny <- c(rep(1, 30), 2^runif(6000, -14, -12))
cosines <- function(x) sapply(x, function(v) cos(v))
for (call in 1:3) checksum(cosines(tiny))
noisy <- function(x) sapply(x, function(v) cos(v) * (runif(1) < 2))
for (call in 1:3) checksum(noisy(tiny))
checksum(local(sapply(tiny, function(v) cos(v))))
scaled <- function(a) function(v) a * cos(v)
checksum(sapply(tiny, scaled(2)))
local({
  looped <- function(x) {
    for (i in seq_along(x)) x[i] <- cos(x[i])
    x
  }
  checksum(looped(tiny))
  checksum(looped(tiny))
})

for (i in 1:15) root <- sqrt(-i)
local(for (i in 1:3) root <- sqrt(-i))

doubled <- function(n) {
  s <- 0
  for (i in 1:n) {
    s <- s + i
    if (s > 5e9) return(s <- s * 2)
  }
}
print(withVisible(doubled(2e6))$visible)

long <- 1:1e6
print(eval(quote({ a <- long * 2 + 1; b <- a * 2; d <- b - a; sum(d) }), list()))
