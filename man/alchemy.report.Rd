\name{alchemy.report}
\alias{alchemy.report}
\alias{print.alchemy_report}
\title{What Ran Where, and Why}
\description{Lists the loops, maps and vector expressions that alchemy has seen in this session, costliest first.}
\usage{
alchemy.report()

\method{print}{alchemy_report}(x, n = 20L, ...)
}
\arguments{
  \item{x}{a report.}
  \item{n}{the most rows to show, or \code{Inf}.}
  \item{...}{passed to \code{\link{print.data.frame}} if columns have been dropped from \code{x}.}
}
\value{
A data frame of class \code{"alchemy_report"}, with one row for each site and backend:
  \item{code}{the site's code.}
  \item{form}{\code{"for"}, \code{"while"}, \code{"repeat"}, \code{"vector"}, \code{"call"} for a
    recursive function, or the name of the map function.}
  \item{skeleton}{the parallel patterns found in it: MAP, ZIP, ZIPW or DOPAR.}
  \item{backend}{\code{"native"} for machine code, or \code{"r"} if it was left to \R.}
  \item{workers}{how many threads ran it.}
  \item{runs}{how often it was offered. A site that keeps being left to \R is offered only now and then.}
  \item{seconds}{the time recorded for it.}
  \item{reason}{why it was left to \R, or ran as it did.}
}
\examples{
x <- runif(100000)
alchemy.run(y <- sqrt(x) * exp(-x))
alchemy.report()
}
