\name{lc_model}
\alias{lc_model}
\alias{print.lc_model}
\title{Describe One Subject of a Sample}
\description{A model gives each of \code{m} independent subjects some variables and their laws. Its text is read when a
question is asked.}
\usage{
lc_model(model = NULL, m = NULL, ...)
}
\arguments{
\item{model}{Lines such as \code{"x ~ normal(0, 1); y ~ poisson(exp(x))"}. In the short form, \code{family},
\code{prior} and \code{size} take its place.}
\item{m}{The number of subjects. A vector spans a grid.}
\item{\dots}{Any option of \code{\link{lc_eval}}, which a call may set again. \code{let} is a named list of numbers and
formulas, in which a vector spans a grid. \code{fixed} is a data frame of known values, with a row for each subject:
each column that the question uses, and does not itself declare, is part of the design.}
}
\value{An object of class \code{lc_model}.}
\examples{
counts <- lc_model("y ~ poisson(rate)", m = 30, let = list(rate = c(1, 2)))
lc_eval(counts, "P[sum(y) <= 50]")

studies <- data.frame(v = c(0.5, 0.21, 0.13, 0.05))
lc_eval(lc_model("y ~ normal(0, var = v)", fixed = studies), "Var[sum(y / v) / sum(1 / v)]")
}
