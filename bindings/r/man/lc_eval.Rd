\name{lc_eval}
\alias{lc_eval}
\alias{lc_derive}
\title{Evaluate Expressions, or Derive Their Formulas}
\description{\code{lc_eval} gives the value of constants such as \code{Var[mean(y)]}, each with its error and the route
that found it. \code{lc_derive} gives formulas in the names that nothing defines, and in \code{m} unless it is given.}
\usage{
lc_eval(x, ...)
lc_derive(x, ...)
}
\arguments{
\item{x}{A model, from \code{\link{lc_model}}.}
\item{\dots}{Expressions, as text, and named options.}
}
\value{A data frame of class \code{\link{lc_result}}.}
\section{Options}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("eval")}}
\examples{
model <- lc_model("y ~ poisson(rate)", m = 30, let = list(rate = 2))
lc_eval(model, "P[sum(y) <= 50]")$value
lc_eval(model, "Var[mean(y)]", m = c(10, 100))
lc_derive(lc_model("y ~ poisson(rate)"), "Var[mean(y^2)]")$formula
}
