\name{alchemy.loglevel}
\alias{alchemy.loglevel}
\title{Choose How Much Is Logged}
\description{Sets the option \code{alchemy.loglevel}, with immediate effect. The log goes to standard error.}
\usage{
alchemy.loglevel(n)
}
\arguments{
  \item{n}{a whole number: 0 is silent, 1 logs what is compiled or declined, 3 each hand-over to \R, 5 the
    compiled kernels, and 6 the code after every transformation. If it is missing, the level stays as it is.}
}
\value{The level before the call, invisibly if \code{n} is given.}
\examples{
previous <- alchemy.loglevel(1)
x <- runif(100000)
alchemy.run(y <- sqrt(x) + 1)
alchemy.loglevel(previous)
}
