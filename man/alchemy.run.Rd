\name{alchemy.run}
\alias{alchemy.run}
\title{Accelerate One Expression}
\description{
Evaluates an expression as if alchemy were enabled, and leaves no hook behind. It is for packages, and for any front
end whose statements \code{\link{alchemy.enable}} does not see.
}
\usage{
alchemy.run(expr)
}
\arguments{
  \item{expr}{an expression. It is evaluated where it is written, so its assignments stay.}
}
\details{
Your own functions that \code{expr} calls are accelerated too. If the call is in a package, so are that package's.
}
\value{The value of \code{expr}, visible or not as it would be by itself.}
\examples{
x <- runif(100000)
alchemy.run(y <- sqrt(x) * exp(-x))
identical(y, sqrt(x) * exp(-x))
}
