\name{alchemy-differences}
\alias{alchemy-differences}
\title{Differences from Plain R}
\description{
With alchemy enabled, a program gives identical values, output, warnings and errors, and leaves the same variables
behind. Besides time and memory, these are the differences that remain.
}
\section{When code is compiled}{
alchemy moves the moment at which \R's bytecode compiler sees a function or loop.
\itemize{
  \item The \code{<bytecode>} line under a printed function may come earlier or later.
  \item Where \R's interpreter and its bytecode differ from each other, you may get the other one: in the call that
    some errors name, in the frames that \code{\link{local}} adds, and in the depth at which runaway recursion stops.
  \item They also differ in whether \code{sqrt} of a negative integer warns, and from \R 4.6 on in the last bit of
    \code{exp} and the trigonometric functions of a tiny scalar. alchemy follows the default rules of \R's JIT to
    give what plain \R gives, but outside loops you may get the other result during a function's first 20 calls.
  \item Compiled code keeps the operators that it was compiled with. A function that \R would never have compiled
    stops following new definitions of \code{+} and the like after 20 calls.
}
}
\section{Machine code}{
\itemize{
  \item An argument that is just the name of a variable is evaluated when a site starts, if the site's first iteration is
    sure to need it. That shows only if the iteration fails or warns before that point, and the variable is then changed
    before the argument is used.
  \item \code{\link{setTimeLimit}} takes effect when machine code next returns to \R. Ctrl-C stops it at once.
  \item A NaN may have another sign bit, which only \code{\link{writeBin}} and \code{\link{serialize}} show.
  \item \code{\link{tracemem}} reports other copies.
}
}
\section{Saved functions}{
A saved function runs in any \R, with or without alchemy. Its serialised bytes differ from plain \R's. Once it is
compiled they are more, and may change from call to call, so hash its \code{\link{body}} and \code{\link{formals}}
and not the function.
}
\section{Looking at R itself}{
\itemize{
  \item \code{.AutoloadEnv} holds a few variables whose names begin with \code{.alchemy_}.
  \item For a statement at top level that holds a loop, a vector expression or one of your functions, task callbacks
    (\code{\link{addTaskCallback}}) see the name \code{.alchemy_statement} as the expression.
  \item Source references of a top-level line with several statements count from the start of the line.
  \item \code{\link{Rprof}} shows calls of \code{.External2}, and no frames inside machine code.
  \item \code{\link{alchemy.run}} adds its own frame, as any function does.
}
}
\section{Code that is left to R}{
These run as in plain \R, and as slowly. Maps inside them are still accelerated.
\itemize{
  \item Functions under \code{\link{debug}}, and statements and functions that mention \code{\link{browser}}.
  \item Statements and functions with calls nested more than 200 deep, or with a constant such as \code{-0} that \R's
    compiler and interpreter treat differently.
  \item Loops and vector expressions whose operators or keywords you have redefined.
  \item Default arguments and \code{\link{on.exit}} expressions.
  \item Vector expressions later in the statement or line that enables alchemy.
  \item Most calls of \code{\link{eval}} that come in quick succession and gain nothing.
  \item Everything but maps, while the environment variable \env{R_CHECK_CONSTANTS} is set.
}
A site that is declined several times in a row is not offered again for 10 to 100 milliseconds.
}
\examples{
add_one <- function(x) x + 1
alchemy.run(add_one(1:10))
body(add_one)
}
