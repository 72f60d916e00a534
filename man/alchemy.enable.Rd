\name{alchemy.enable}
\alias{alchemy.enable}
\alias{alchemy.disable}
\alias{alchemy}
\alias{alchemy-package}
\title{Turn Acceleration On and Off}
\description{
After \code{alchemy.enable()}, the loops, maps and vector expressions in your own code run compiled and in parallel
wherever that is both exact and faster. The rest is run by \R as before. \code{alchemy.disable()} leaves \R as it was.
}
\usage{
alchemy.enable(threads = NULL, packages = character())

alchemy.disable()
}
\arguments{
  \item{threads}{the most threads to use, from 1 to 1024. \code{NULL} stands for the setting below.}
  \item{packages}{names of installed packages whose functions are to be treated as your own. They add to those of
    earlier calls.}
}
\details{
Your own code is whatever runs in the global environment or in one that descends from it: statements at the console,
in scripts, in \code{\link{source}} and in \pkg{knitr} documents, and the functions that they define, before or after
the call.

Each mechanism by which alchemy reaches your code is tested on the first call, and left out if this \R does not
support it. Calling either function twice is harmless. Unloading the package disables it.
}
\section{Settings}{
Each is an option, with an environment variable as its default. They are read by \code{alchemy.enable()},
\code{\link{alchemy.loglevel}} and, while alchemy is disabled, \code{\link{alchemy.run}}.
\tabular{lll}{
  \strong{Option} \tab \strong{Variable} \tab \strong{Meaning} \cr
  \code{alchemy.threads} \tab \env{ALCHEMY_THREADS} \tab The most threads to use. By default, the cores available. \cr
  \code{alchemy.eager} \tab \env{ALCHEMY_EAGER} \tab If true, take every site however small. For tests. \cr
  \code{alchemy.loglevel} \tab \env{ALCHEMY_LOGLEVEL} \tab How much to log, from 0 (the default) to 6.
}
}
\value{\code{NULL}, invisibly.}
\seealso{\code{\link{alchemy.report}}, \code{\link{alchemy.run}}, \link{alchemy-differences}}
\examples{
alchemy.enable(threads = 2)
waves <- sapply(1:10000, function(x) sin(x) * cos(x))
alchemy.report()
alchemy.disable()
}
