\name{lc_check}
\alias{lc_check}
\alias{expect_holds}
\title{Judge Claimed Formulas}
\description{\code{lc_check} gives each claim a verdict, with the evidence and any counterexample.
\code{expect_holds} is a \pkg{testthat} expectation that every verdict is the expected one. That is \code{holds} unless
a file says otherwise; \code{consistent} and \code{inconclusive} do not meet it.}
\usage{
lc_check(x = NULL, ...)
expect_holds(x, ...)
}
\arguments{
\item{x}{A model from \code{\link{lc_model}}; or the paths of claim files and folders; or \code{NULL} for the built-in
catalogue. \code{expect_holds} also takes a result of \code{lc_check}.}
\item{\dots}{For a model, relations as text. Then named options, such as \code{search = list(rate = "0.1..20")}.}
}
\value{A data frame of class \code{\link{lc_result}}.}
\section{Options}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("check")}}
\examples{
model <- lc_model("y ~ poisson(rate)", m = 30, let = list(rate = 2))
lc_check(model, "Var[mean(y)] == rate / m")$verdict
lc_check(model, "E[y^2] == rate^2", search = list(rate = "0.1..20"))
}
